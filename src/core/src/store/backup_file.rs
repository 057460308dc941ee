//! The file format of backups and checkpoints: a line that says what it is, entries in gzip, and the SHA-256 of both.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use aws_lc_rs::digest::{self, SHA256, SHA256_OUTPUT_LEN};
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use super::{Entry, entries};

/// The format version follows, and ends the line.
const HEADING: &str = "lineage-backup ";
const MAX_HEADING_BYTES: u64 = 32;
const BUFFER_BYTES: usize = 128 << 10;
/// The fastest level that fits its codes to the data. Level 1 uses fixed ones.
const COMPRESSION: Compression = Compression::new(2);

pub type Checksum = [u8; SHA256_OUTPUT_LEN];

struct Hashing<W> {
    out: W,
    hash: digest::Context,
}

impl<W> Hashing<W> {
    fn new(out: W) -> Self {
        Self { out, hash: digest::Context::new(&SHA256) }
    }

    fn finish(self) -> (W, Checksum) {
        let mut checksum = Checksum::default();
        checksum.copy_from_slice(self.hash.finish().as_ref());
        (self.out, checksum)
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.hash.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

pub struct Writer<W: Write>(BufWriter<GzEncoder<Hashing<W>>>);

impl<W: Write> Writer<W> {
    pub fn new(out: W, format: u32) -> io::Result<Self> {
        let mut out = Hashing::new(out);
        out.write_all(format!("{HEADING}{format}\n").as_bytes())?;
        Ok(Self(BufWriter::with_capacity(BUFFER_BYTES, GzEncoder::new(out, COMPRESSION))))
    }

    pub fn add(&mut self, key: &[u8], value: Option<&[u8]>) -> io::Result<()> {
        entries::write(&mut self.0, key, value)
    }

    pub fn finish(self) -> io::Result<Checksum> {
        let (mut out, checksum) = self.0.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?.finish();
        out.write_all(&checksum)?;
        out.flush()?;
        Ok(checksum)
    }
}

/// A file that starts as it should. Nothing more is known of it before `verify`.
pub struct Reader<R> {
    file: BufReader<R>,
    pub format: u32,
    body_start: u64,
    body_end: u64,
}

impl<R: Read + Seek> Reader<R> {
    pub fn new(mut file: R) -> io::Result<Self> {
        let body_end = file.seek(SeekFrom::End(0))?.saturating_sub(SHA256_OUTPUT_LEN as u64);
        file.rewind()?;
        let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
        let mut heading = Vec::new();
        file.by_ref().take(MAX_HEADING_BYTES).read_until(b'\n', &mut heading)?;
        let format = str::from_utf8(&heading).ok().and_then(|line| line.strip_prefix(HEADING)?.trim().parse().ok());
        let format = format.ok_or_else(|| invalid("it is not a file that `lineage backup` wrote"))?;
        Ok(Self { file, format, body_start: heading.len() as u64, body_end })
    }

    /// Reads the whole file, and returns its checksum if that is right.
    pub fn verify(&mut self) -> io::Result<Checksum> {
        let mut hashing = Hashing::new(io::sink());
        self.file.rewind()?;
        io::copy(&mut self.file.by_ref().take(self.body_end), &mut hashing)?;
        let mut stated = Vec::new();
        self.file.read_to_end(&mut stated)?;
        let (_, checksum) = hashing.finish();
        if stated == checksum {
            Ok(checksum)
        } else {
            Err(invalid("it is damaged or cut short: its checksum is wrong"))
        }
    }

    /// gzip has a checksum of its own, so damage is an error by the last item even without `verify`.
    pub fn entries(mut self) -> io::Result<impl Iterator<Item = io::Result<Entry>>> {
        self.file.seek(SeekFrom::Start(self.body_start))?;
        let body = self.file.take(self.body_end.saturating_sub(self.body_start));
        let mut body = BufReader::with_capacity(BUFFER_BYTES, GzDecoder::new(body));
        Ok(std::iter::from_fn(move || entries::read(&mut body).transpose()))
    }
}

fn invalid(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}
