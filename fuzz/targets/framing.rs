//! Packets and frames: what is found does not depend on how the bytes arrive.

#![no_main]

use pgwitness_fuzz::pgoutput::{Frame, Packet, ParseError};

// The first bytes give the sizes of the reads, and the rest is the stream.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((sizes, stream)) = input.split_first_chunk::<4>() else { return };
    let whole = receive([stream]);
    assert_eq!(whole, receive(stream.chunks(1)));
    let mut rest = stream;
    let reads = sizes.iter().cycle().map_while(|&size| {
        let size = rest.len().min(usize::from(size) + 1);
        rest.split_off(..size).filter(|read| !read.is_empty())
    });
    assert_eq!(whole, receive(reads));

    let mut written = Vec::new();
    for (tag, body) in &whole.packets {
        written.push(*tag);
        written.extend((body.len() as u32 + 4).to_be_bytes());
        written.extend(body);
        check_frame(body);
    }
    assert!(stream.starts_with(&written));
    if let Ok(waiting) = whole.waiting {
        assert_eq!(written.len() + waiting, stream.len());
    }
});

#[derive(Debug, PartialEq)]
struct Received {
    packets: Vec<(u8, Vec<u8>)>,
    /// The bytes of an incomplete packet at the end.
    waiting: Result<usize, ParseError>,
}

fn receive<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> Received {
    let (mut packets, mut buffer) = (Vec::new(), Vec::new());
    for read in reads {
        buffer.extend_from_slice(read);
        while let Some(found) = Packet::first_in(&buffer).transpose() {
            match found {
                Ok(packet) => {
                    packets.push((packet.tag, packet.body.to_vec()));
                    buffer.drain(..packet.size());
                }
                Err(error) => return Received { packets, waiting: Err(error) },
            }
        }
    }
    Received { packets, waiting: Ok(buffer.len()) }
}

/// Compares with the offsets that the protocol fixes.
fn check_frame(body: &[u8]) {
    let word = |at: usize| body[at..at + 8].try_into().unwrap();
    let expected = match body {
        [b'w', ..] if body.len() >= 25 => {
            Some(Frame::Data { sent_at: i64::from_be_bytes(word(17)), message: &body[25..] })
        }
        [b'k', .., reply @ (0 | 1)] if body.len() == 18 => Some(Frame::Keepalive {
            sent_through: u64::from_be_bytes(word(1)),
            reply_wanted: *reply == 1,
        }),
        _ => None,
    };
    assert_eq!(Frame::parse(body).ok(), expected);
}
