//! Compresses a recording's text.

use std::{fmt, io};

use miniz_oxide::{
    DataFormat,
    deflate::core::{
        CompressionStrategy, CompressorOxide, TDEFLFlush, TDEFLStatus, compress_to_output,
    },
};

const LEVEL: u8 = 9;
const WINDOW_BITS: u8 = 15;

/// A raw deflate stream that has no last block.
pub(super) struct Deflater(Box<CompressorOxide>);

impl Default for Deflater {
    /// Counts share a few digits by chance, and such a match costs more than the digits do. The
    /// strategy `Filtered`, which flate2 does not offer, leaves short matches out.
    fn default() -> Self {
        let strategy = CompressionStrategy::Filtered;
        let compressor =
            CompressorOxide::with_params(DataFormat::Raw, LEVEL, strategy, WINDOW_BITS);
        Self(Box::new(compressor))
    }
}

impl Deflater {
    /// Adds the blocks for some text to `output`. They end on a byte, so all of it can be read.
    pub fn append(&mut self, text: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        let (status, _) = compress_to_output(&mut self.0, text, TDEFLFlush::Sync, |bytes| {
            output.extend_from_slice(bytes);
            true
        });
        match status {
            TDEFLStatus::Okay => Ok(()),
            _ => Err(io::Error::other(format!("deflate failed with {status:?}"))),
        }
    }
}

impl fmt::Debug for Deflater {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Deflater")
    }
}
