//! Zip archives, unpacked in memory and within bounds, whatever sizes they claim.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};

use zip::ZipArchive;

use crate::input::Input;

const MAX_MIB: u64 = 512;
const MAX_FILES: usize = 200_000;

/// The archive's bytes, once it is known that all of it unpacks within the bounds.
pub fn read_bounded(input: impl Read) -> Result<Vec<u8>, String> {
    let bytes = read(input)?;
    each_file(Cursor::new(&bytes), |_| true, |_, content| io::copy(content, &mut io::sink()).map(drop))?;
    Ok(bytes)
}

/// The path and content of each file that is wanted.
pub fn unpack(input: impl Read, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<(String, Vec<u8>)>, String> {
    wanted_files(Cursor::new(read(input)?), is_wanted)
}

/// As `unpack`, for an archive that may also hold any amount of data that is not wanted. `content` is the input, opened.
pub fn unpack_from(
    input: &Input,
    content: impl Read,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<(String, Vec<u8>)>, String> {
    match input.path().filter(|path| path.is_file() && path.extension().is_none_or(|end| end != "gz")) {
        Some(path) => wanted_files(BufReader::new(File::open(path).map_err(|error| error.to_string())?), is_wanted),
        None => unpack(content, is_wanted),
    }
}

fn wanted_files(archive: impl Read + Seek, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<(String, Vec<u8>)>, String> {
    let mut files = Vec::new();
    each_file(archive, is_wanted, |path, content| {
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes)?;
        files.push((path.to_owned(), bytes));
        Ok(())
    })?;
    Ok(files)
}

fn read(input: impl Read) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let mut input = input.take(MAX_MIB << 20);
    input.read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if input.limit() == 0 { Err(too_large()) } else { Ok(bytes) }
}

fn each_file(
    archive: impl Read + Seek,
    is_wanted: impl Fn(&str) -> bool,
    mut visit: impl FnMut(&str, &mut dyn Read) -> io::Result<()>,
) -> Result<(), String> {
    let damaged = |error: &dyn std::error::Error| format!("the archive is damaged or cut off: {error}");
    let mut archive = ZipArchive::new(archive).map_err(|error| damaged(&error))?;
    if archive.len() > MAX_FILES {
        return Err(format!("the archive holds more than {MAX_FILES} files"));
    }
    let mut room = MAX_MIB << 20;
    for index in 0..archive.len() {
        let file = archive.by_index(index).map_err(|error| damaged(&error))?;
        let path = String::from_utf8_lossy(file.name_raw()).replace('\\', "/");
        if !is_wanted(&path) {
            continue;
        }
        if file.size() >= room {
            return Err(too_large());
        }
        let mut content = file.take(room);
        visit(&path, &mut content).map_err(|error| damaged(&error))?;
        room = Some(content.limit()).filter(|room| *room > 0).ok_or_else(too_large)?;
    }
    Ok(())
}

fn too_large() -> String {
    format!("the archive unpacks to more than {MAX_MIB} MiB")
}
