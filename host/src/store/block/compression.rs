//! Zstandard, with one context for each thread.

use std::cell::RefCell;

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

const LEVEL: i32 = 1;
/// Above what a transaction and a block's worth of others can come to.
const MAX_BYTES: u64 = 1 << 30;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(compressor(&[]));
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

fn compressor<'a>(more: &[CParameter]) -> CCtx<'a> {
    let mut context = CCtx::create();
    for parameter in [CParameter::CompressionLevel(LEVEL)].iter().chain(more) {
        context.set_parameter(*parameter).expect("the parameter is in range");
    }
    context
}

fn compress_with(context: &mut CCtx<'_>, bytes: &[u8]) -> Vec<u8> {
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    context.compress2(&mut frame, bytes).expect("there is room for the worst case");
    frame.shrink_to_fit();
    frame
}

pub fn compress(bytes: &[u8]) -> Vec<u8> {
    COMPRESSOR.with_borrow_mut(|context| compress_with(context, bytes))
}

/// A frame that holds only what `base` does not.
pub fn compress_against(base: &[u8], bytes: &[u8]) -> Vec<u8> {
    let window = (base.len() + bytes.len()).next_power_of_two().ilog2().clamp(10, 30);
    let mut context =
        compressor(&[CParameter::EnableLongDistanceMatching(true), CParameter::WindowLog(window)]);
    context.ref_prefix(base).expect("a new context takes a prefix");
    compress_with(&mut context, bytes)
}

fn decompress_with(context: &mut DCtx<'_>, frame: &[u8]) -> Option<Vec<u8>> {
    let size = zstd_safe::get_frame_content_size(frame).ok()?.filter(|size| *size <= MAX_BYTES)?;
    let mut bytes = Vec::with_capacity(size as usize);
    context.decompress(&mut bytes, frame).ok()?;
    Some(bytes)
}

pub fn decompress(frame: &[u8]) -> Option<Vec<u8>> {
    DECOMPRESSOR.with_borrow_mut(|context| decompress_with(context, frame))
}

pub fn decompress_against(base: &[u8], frame: &[u8]) -> Option<Vec<u8>> {
    let mut context = DCtx::create();
    context.ref_prefix(base).ok()?;
    decompress_with(&mut context, frame)
}
