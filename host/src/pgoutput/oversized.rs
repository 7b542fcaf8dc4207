//! Cuts a huge logical message short, so that the rest can be discarded as it arrives.

/// The packet's tag and length, then the frame's tag and three numbers.
const MESSAGE_AT: usize = 5 + 25;
/// Its tag, flag and LSN come first.
const PREFIX_AT: usize = MESSAGE_AT + 10;
const LENGTH_BYTES: usize = 4;

/// If `start` is only the start of a packet with a logical message, makes it a whole one of just
/// that size, and returns how many bytes of the original are still to come.
pub fn shorten_logical_message(start: &mut [u8]) -> Option<usize> {
    let size = 1 + u32::from_be_bytes(*start.get(1..)?.first_chunk()?) as usize;
    let last_place_for_nul = start.len().checked_sub(1 + LENGTH_BYTES)?;
    let prefix = start.get(PREFIX_AT..last_place_for_nul)?;
    if size <= start.len() || [start[0], start[5], start[MESSAGE_AT]] != *b"dwM" {
        return None;
    }
    let nul = memchr::memchr(0, prefix).map_or(last_place_for_nul, |at| PREFIX_AT + at);
    let content_at = nul + 1 + LENGTH_BYTES;
    let (packet_length, content_length) = (start.len() - 1, start.len() - content_at);
    start[1..5].copy_from_slice(&(packet_length as u32).to_be_bytes());
    start[nul] = 0;
    start[nul + 1..content_at].copy_from_slice(&(content_length as u32).to_be_bytes());
    Some(size - start.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pgoutput::{Frame, Message, Packet};

    fn packet(kind: u8, prefix: &[u8], content: &[u8]) -> Vec<u8> {
        let length = (content.len() as u32).to_be_bytes();
        let body =
            [&b"w"[..], &[0; 24], &[kind, 1], &[0; 8], prefix, &[0], &length, content].concat();
        [&b"d"[..], &(body.len() as u32 + 4).to_be_bytes(), &body].concat()
    }

    #[test]
    fn a_long_prefix_or_content_is_cut_and_the_rest_is_counted() {
        for (prefix, content, kept) in [(3, 500, (3, 52)), (500, 3, (55, 0)), (55, 9, (55, 0))] {
            let mut whole = packet(b'M', &vec![b'p'; prefix], &vec![b'c'; content]);
            assert_eq!(shorten_logical_message(&mut whole[..100]), Some(whole.len() - 100));
            let body = Packet::first_in(&whole[..100]).unwrap().unwrap().body;
            let Ok(Frame::Data { message, .. }) = Frame::parse(body) else { panic!("no frame") };
            let Ok(Message::Logical { prefix, content, .. }) = Message::parse(message) else {
                panic!("no message")
            };
            assert_eq!((prefix.len(), content.len()), kept);
        }
    }

    #[test]
    fn a_row_and_a_whole_message_are_left_alone() {
        assert_eq!(shorten_logical_message(&mut packet(b'I', b"p", &[1; 500])[..100]), None);
        assert_eq!(shorten_logical_message(&mut packet(b'M', b"p", &[1; 500])), None);
    }
}
