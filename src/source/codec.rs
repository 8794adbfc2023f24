//! Telling compression and encryption from a file's first bytes, and unpacking in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;
use lz4_flex::frame::FrameDecoder as Lz4Decoder;

use super::error::ReadError;
use super::pgmoneta;

/// The most that a decoder may keep of earlier output. `zstd --long` and `xz -9` stay within it.
const MAX_WINDOW_LOG: u32 = 27;
/// liblzma counts its own tables too.
const MAX_LZMA_MEMORY: u64 = (1 << MAX_WINDOW_LOG) + (1 << 20);
const INPUT_BUFFER_LEN: usize = 64 << 10;

/// How many of a file's first bytes [`Codec::detect`] needs.
pub(super) const SIGNATURE_LEN: usize = 64;

const GZIP_SIGNATURE: &[u8] = b"\x1F\x8B\x08";
const LZ4_SIGNATURE: &[u8] = b"\x04\x22\x4D\x18";

pub(super) type ByteStream = Box<dyn Read + Send>;
type PackedInput = BufReader<ByteStream>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Codec {
    Brotli,
    Bzip2,
    Gzip,
    Lz4,
    Lzma,
    /// Known only so that it can be refused by name.
    Lzo,
    PgmonetaLz4,
    Snappy,
    Xz,
    Zstd,
}

const SUFFIXES: [(&str, Codec); 13] = [
    ("gz", Codec::Gzip),
    ("zst", Codec::Zstd),
    ("lz4", Codec::Lz4),
    ("br", Codec::Brotli),
    ("bz2", Codec::Bzip2),
    ("gzip", Codec::Gzip),
    ("lzma", Codec::Lzma),
    ("lzo", Codec::Lzo),
    ("snappy", Codec::Snappy),
    ("sz", Codec::Snappy),
    ("xz", Codec::Xz),
    ("zstd", Codec::Zstd),
    ("brotli", Codec::Brotli),
];

impl Codec {
    pub(super) fn for_suffix(word: &[u8]) -> Option<Self> {
        let found =
            SUFFIXES.iter().find(|(suffix, _)| word.eq_ignore_ascii_case(suffix.as_bytes()));
        found.map(|&(_, codec)| codec)
    }

    fn for_signature(head: &[u8]) -> Option<Self> {
        Some(match head {
            _ if head.starts_with(GZIP_SIGNATURE) => Self::Gzip,
            _ if head.starts_with(LZ4_SIGNATURE) => Self::Lz4,
            [0x02, 0x21, 0x4C, 0x18, ..] => Self::Lz4,
            // pzstd starts with a skippable frame.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Self::Zstd,
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Self::Bzip2,
            [0x5D, 0, 0, ..] => Self::Lzma,
            _ if head.starts_with(b"\xFD7zXZ\0") => Self::Xz,
            _ if head.starts_with(b"\xFF\x06\0\0sNaPpY") => Self::Snappy,
            _ if head.starts_with(b"\x89LZO\0") => Self::Lzo,
            _ => return None,
        })
    }

    /// `None` for a file that is stored as it is. Where the contents and the name disagree,
    /// the contents decide.
    pub(super) fn detect(
        head: &[u8],
        named: Option<Self>,
        is_named_encrypted: bool,
        is_plain: fn(&[u8]) -> bool,
    ) -> Result<Option<Self>, ReadError> {
        // It has no signature, and a first block of 93 bytes would pass for lzma's.
        if named == Some(Self::Lz4) && pgmoneta::starts_with_a_block(head) {
            return Ok(Some(Self::PgmonetaLz4));
        }
        if let Some(codec) = Self::for_signature(head) {
            return Ok(Some(codec));
        }
        if head.is_empty() || is_plain(head) {
            return Ok(None);
        }
        if let Some(cipher) = cipher(head).or(is_named_encrypted.then_some("as its name says")) {
            return Err(ReadError::Encrypted(cipher));
        }
        match named {
            None | Some(Self::Brotli | Self::Lzma) => Ok(named),
            Some(codec) => Err(ReadError::NotAsNamed(codec.name())),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Brotli => "brotli",
            Self::Bzip2 => "bzip2",
            Self::Gzip => "gzip",
            Self::Lz4 | Self::PgmonetaLz4 => "lz4",
            Self::Lzma => "lzma",
            Self::Lzo => "lzop",
            Self::Snappy => "snappy",
            Self::Xz => "xz",
            Self::Zstd => "zstd",
        }
    }

    pub(super) fn unpack(self, packed: ByteStream) -> Result<ByteStream, ReadError> {
        use liblzma::stream::{CONCATENATED, Stream as Lzma};

        let input = BufReader::with_capacity(INPUT_BUFFER_LEN, packed);
        let lzma = |input, state: Result<Lzma, _>| -> io::Result<ByteStream> {
            Ok(Box::new(liblzma::bufread::XzDecoder::new_stream(input, state?)))
        };
        let decoder: ByteStream = match self {
            Self::Brotli => brotli(input)?,
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Gzip => Frames::stream(input, GZIP_SIGNATURE, GzDecoder::new, GzDecoder::get_mut),
            Self::Lz4 => Frames::stream(input, LZ4_SIGNATURE, Lz4Decoder::new, Lz4Decoder::get_mut),
            Self::Lzma => lzma(input, Lzma::new_lzma_decoder(MAX_LZMA_MEMORY))?,
            Self::Lzo => return Err(ReadError::UnsupportedCodec(self.name())),
            Self::PgmonetaLz4 => Box::new(pgmoneta::Lz4Decoder::new(input)),
            Self::Snappy => Box::new(snap::read::FrameDecoder::new(input)),
            Self::Xz => lzma(input, Lzma::new_stream_decoder(MAX_LZMA_MEMORY, CONCATENATED))?,
            Self::Zstd => {
                let mut decoder = zstd::stream::read::Decoder::with_buffer(input)?;
                decoder.window_log_max(MAX_WINDOW_LOG)?;
                Box::new(decoder)
            }
        };
        Ok(Box::new(Unpacked { codec: self, decoder }))
    }

    fn explain(self, error: io::Error) -> ReadError {
        let codec = self.name();
        match ReadError::from(error) {
            ReadError::Io(error) if error.raw_os_error().is_some() => ReadError::Io(error),
            ReadError::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                ReadError::Unfinished(codec)
            }
            ReadError::Io(error) if is_over_memory_limit(&error) => too_much_memory(self),
            ReadError::Io(error) => ReadError::Compression { codec, cause: error.to_string() },
            from_the_input => from_the_input,
        }
    }
}

fn too_much_memory(codec: Codec) -> ReadError {
    ReadError::DecoderMemory { codec: codec.name(), limit_mib: 1 << (MAX_WINDOW_LOG - 20) }
}

fn is_over_memory_limit(error: &io::Error) -> bool {
    // The zstd crate keeps only the text of an error code.
    const ZSTD_WINDOW_TOO_LARGE: usize = 16usize.wrapping_neg();
    let lzma = error.get_ref().and_then(|inner| inner.downcast_ref::<liblzma::stream::Error>());
    matches!(lzma, Some(liblzma::stream::Error::MemLimit))
        || error.to_string() == zstd::zstd_safe::get_error_name(ZSTD_WINDOW_TOO_LARGE)
}

fn brotli(mut input: PackedInput) -> Result<ByteStream, ReadError> {
    // A standard window is at most 16 MiB. This first byte announces one of up to 1 GiB.
    const LARGE_WINDOW: u8 = 0x11;
    if let [LARGE_WINDOW, log, ..] = input.fill_buf()?
        && u32::from(log & 0x3F) > MAX_WINDOW_LOG
    {
        return Err(too_much_memory(Codec::Brotli));
    }
    Ok(Box::new(brotli_decompressor::Decompressor::new(input, INPUT_BUFFER_LEN)))
}

fn cipher(head: &[u8]) -> Option<&'static str> {
    Some(match head {
        _ if head.starts_with(b"Salted__") => "by pgBackRest or OpenSSL",
        _ if head.starts_with(b"age-encryption.org") => "with age",
        _ if head.starts_with(b"pghoa1") => "by pghoard",
        _ if head.starts_with(b"yckms") => "by wal-g with Yandex KMS",
        _ if memchr::memmem::find(head, b"envelope-yc-kms").is_some() => "by wal-g with Yandex KMS",
        _ if head.starts_with(b"-----BEGIN PGP") => "with OpenPGP",
        // A session key packet: its tag, its length in one or two bytes, and its version.
        [0x84 | 0xC1, _, 3 | 6, ..] | [0x85 | 0xC1, _, _, 3 | 6, ..] => "with OpenPGP",
        [0x8C | 0xC3, _, 4..=6, ..] => "with OpenPGP",
        _ => return None,
    })
}

/// A decoder whose errors say what they mean for the file.
struct Unpacked {
    codec: Codec,
    decoder: ByteStream,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).map_err(|error| self.codec.explain(error).into())
    }
}

/// Gzip members or lz4 frames, one after another. Anything else after one is left from a longer
/// file that a restarted pg_receivewal wrote over, and ends the stream.
struct Frames<D> {
    decoder: D,
    signature: &'static [u8],
    start: fn(PackedInput) -> D,
    input: fn(&mut D) -> &mut PackedInput,
}

impl<D: Read + Send + 'static> Frames<D> {
    fn stream(
        input: PackedInput,
        signature: &'static [u8],
        start: fn(PackedInput) -> D,
        input_of: fn(&mut D) -> &mut PackedInput,
    ) -> ByteStream {
        Box::new(Self { decoder: start(input), signature, start, input: input_of })
    }
}

impl<D: Read> Read for Frames<D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.decoder.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            let input = (self.input)(&mut self.decoder);
            let next = input.fill_buf()?;
            if next.is_empty()
                || !next.iter().zip(self.signature).all(|(found, byte)| found == byte)
            {
                return Ok(0);
            }
            let nothing = PackedInput::with_capacity(0, Box::new(io::empty()));
            self.decoder = (self.start)(std::mem::replace(input, nothing));
        }
    }
}

/// Reads until `buffer` is full or the input ends. What came before an error is kept.
pub(super) fn fill(input: &mut impl Read, buffer: &mut [u8]) -> (usize, Result<(), ReadError>) {
    let mut filled = 0;
    while filled < buffer.len() {
        match input.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(len) => filled += len,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return (filled, Err(error.into())),
        }
    }
    (filled, Ok(()))
}
