//! What is known of SQL that Lineage rendered from a template.

use minicbor::{Decode, Encode};

use super::Diagnostic;

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Rendering {
    /// For each line of the SQL, the line of the file that it came from. Empty if they are the same.
    #[cbor(n(0), decode_with = "crate::stored::list")]
    pub lines: Box<[u32]>,
    /// What the template needs and nobody could tell it, each at a line of the file.
    #[cbor(n(1), decode_with = "crate::stored::list")]
    pub gaps: Box<[Diagnostic]>,
}

impl Rendering {
    /// Stands between the texts of a template that may give several. Each is a script of its own, and all count.
    pub const OR_ELSE: &str = "\n; -- or else the template gives:\n";

    /// The line of the file for a line of the SQL. Both count from 1.
    pub fn line_as_written(&self, line: u32) -> u32 {
        self.lines.get(line.saturating_sub(1) as usize).or(self.lines.last()).copied().unwrap_or(line)
    }
}
