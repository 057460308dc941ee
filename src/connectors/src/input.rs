//! Finding the files of an import, and reading them however they were saved.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use flate2::bufread::MultiGzDecoder;
use lineage_model::{TextReader, decode_text};
use walkdir::WalkDir;

pub struct Input {
    /// Its path from the folder imported, with forward slashes.
    pub name: String,
    /// Given by its own path, not found in a folder.
    pub was_named: bool,
    content: Content,
}

enum Content {
    File(PathBuf),
    Stdin,
    Url(String),
    Text(Cow<'static, str>),
}

impl Input {
    pub fn text(name: &str, text: impl Into<Cow<'static, str>>) -> Self {
        Self { name: name.to_owned(), was_named: true, content: Content::Text(text.into()) }
    }

    /// For messages: the path as the user gave it.
    pub fn shown(&self) -> String {
        self.path().map_or_else(|| self.name.clone(), |path| path.display().to_string())
    }

    /// With any login in it, so never for messages.
    pub fn url(&self) -> Option<&str> {
        match &self.content {
            Content::Url(url) => Some(url),
            _ => None,
        }
    }

    pub fn url_scheme(&self) -> Option<&str> {
        Some(self.url()?.split_once("://")?.0)
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.content {
            Content::File(path) => Some(path),
            _ => None,
        }
    }

    /// None where it cannot be known before reading.
    pub fn size(&self) -> Option<u64> {
        match &self.content {
            Content::File(path) => {
                path.metadata().ok().filter(std::fs::Metadata::is_file).map(|metadata| metadata.len())
            }
            Content::Stdin | Content::Url(_) => None,
            Content::Text(text) => Some(text.len() as u64),
        }
    }

    /// Its content as [`decoded`] gives it. `on_read` is told how many of the stored bytes each read took.
    pub fn open<'a>(&self, on_read: impl Fn(usize) + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
        decoded(Counted { input: self.open_stored()?, on_read })
    }

    /// All of it at once, which gives the best guess at its encoding.
    pub fn read_text(&self, on_read: impl Fn(usize)) -> io::Result<String> {
        let mut bytes = Vec::new();
        gunzipped(Counted { input: self.open_stored()?, on_read })?.read_to_end(&mut bytes)?;
        Ok(decode_text(&bytes).into_owned())
    }

    fn open_stored(&self) -> io::Result<Box<dyn Read>> {
        Ok(match &self.content {
            Content::File(path) => Box::new(std::fs::File::open(path)?),
            Content::Stdin => Box::new(io::stdin()),
            Content::Url(_) => return Err(io::Error::other("this format is read from files, not from a URL")),
            Content::Text(text) => Box::new(Cursor::new(text.to_string())),
        })
    }
}

struct Counted<R, F> {
    input: R,
    on_read: F,
}

impl<R: Read, F: Fn(usize)> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|count| (self.on_read)(*count))
    }
}

/// How a zip archive starts, such as a workbook.
pub(crate) const ZIP: &[u8] = b"PK\x03\x04";
/// How an old or encrypted Office file starts.
pub(crate) const OLD_OFFICE: &[u8] = b"\xd0\xcf\x11\xe0";

/// Unpacks gzip, and turns text into UTF-8 with `\n` for line ends. Archives and workbooks pass as they are.
pub fn decoded<'a>(stored: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    let mut reader = gunzipped(stored)?;
    let start = reader.fill_buf()?;
    Ok(if start.starts_with(ZIP) || start.starts_with(OLD_OFFICE) {
        reader
    } else {
        Box::new(TextReader::new(reader)?)
    })
}

fn gunzipped<'a>(stored: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    const CAPACITY: usize = 64 << 10;
    let mut reader = BufReader::with_capacity(CAPACITY, stored);
    Ok(if reader.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        Box::new(BufReader::with_capacity(CAPACITY, MultiGzDecoder::new(reader)))
    } else {
        Box::new(reader)
    })
}

/// Refuses a URL in which a part of the password could be taken for the host.
fn without_login(url: &str) -> anyhow::Result<String> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    if path.contains('@') || (scheme.starts_with("postgres") && authority.matches('@').count() > 1) {
        bail!("it is not clear where the URL's login ends; write its /, ?, # and inner @ as %2F, %3F, %23 and %40");
    }
    let address = rest.rsplit('@').next().and_then(|address| address.split(['?', ';', '#']).next());
    Ok(format!("{scheme}://{}", address.unwrap_or_default()))
}

/// `user:password@host`, or libpq's `host=… password=…`.
fn looks_like_login(text: &str) -> bool {
    text.split_once(':').is_some_and(|(_, rest)| rest.contains('@')) || text.to_lowercase().contains("password=")
}

/// Each file or URL that is named, and from each folder those with one of the extensions, gzipped or not, by name.
pub fn find(paths: &[PathBuf], extensions: &[&str]) -> anyhow::Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            inputs.push(Input { name: "stdin".into(), was_named: true, content: Content::Stdin });
            continue;
        }
        if let Some(url) = path.to_str().filter(|url| url.contains("://")) {
            inputs.push(Input { name: without_login(url)?, was_named: true, content: Content::Url(url.into()) });
            continue;
        }
        if !path.exists() && path.to_str().is_some_and(looks_like_login) {
            bail!("there is no such file; an address starts with its scheme, such as https:// or postgres://");
        }
        let is_folder = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.is_dir();
        let before = inputs.len();
        let is_hidden =
            |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().to_string_lossy().starts_with('.');
        for entry in WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| !is_hidden(entry))
        {
            let entry = entry?;
            let relative = if is_folder { entry.path().strip_prefix(path)? } else { Path::new(entry.file_name()) };
            let name = relative.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
            let name = name.strip_suffix(".gz").unwrap_or(&name);
            let is_wanted = || {
                name.rsplit_once('.')
                    .is_some_and(|(_, own)| extensions.iter().any(|wanted| own.eq_ignore_ascii_case(wanted)))
            };
            if !is_folder || (entry.file_type().is_file() && is_wanted()) {
                inputs.push(Input {
                    name: name.to_owned(),
                    was_named: !is_folder,
                    content: Content::File(entry.into_path()),
                });
            }
        }
        if inputs.len() == before {
            bail!("{} holds no file that ends in .{}", path.display(), extensions.join(", ."));
        }
    }
    Ok(inputs)
}
