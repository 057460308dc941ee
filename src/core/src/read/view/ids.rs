//! Opaque ids. Dense ids would tell a viewer how many hidden things lie between two that they see.

use xxhash_rust::xxh3::{Xxh3, xxh3_128_with_seed};

/// A permutation of 64-bit numbers, keyed by a secret that is kept in the store.
#[derive(Clone, Copy)]
pub struct IdCipher {
    secret: [u8; 16],
}

const ROUNDS: u64 = 6;

impl IdCipher {
    pub fn new(secret: [u8; 16]) -> Self {
        Self { secret }
    }

    fn mask(&self, tweak: u64, round: u64, half: u32) -> u32 {
        let mut input = [0; 28];
        input[..16].copy_from_slice(&self.secret);
        input[16..24].copy_from_slice(&tweak.to_le_bytes());
        input[24..].copy_from_slice(&half.to_le_bytes());
        xxh3_128_with_seed(&input, round) as u32
    }

    /// Sixteen hex digits. Each `tweak` gives another permutation.
    pub(in crate::read) fn seal(&self, tweak: u64, number: u32) -> String {
        let (left, right) =
            (0..ROUNDS).fold((0, number), |(left, right), round| (right, left ^ self.mask(tweak, round, right)));
        format!("{left:08x}{right:08x}")
    }

    /// None for anything that `seal` did not make with this tweak.
    pub(in crate::read) fn open(&self, tweak: u64, sealed: &str) -> Option<u32> {
        let number = u64::from_str_radix(sealed, 16).ok().filter(|_| sealed.len() == 16)?;
        let halves = ((number >> 32) as u32, number as u32);
        let (left, right) =
            (0..ROUNDS).rev().fold(halves, |(left, right), round| (right ^ self.mask(tweak, round, left), left));
        (left == 0).then_some(right)
    }

    /// `asset_3fa9…`
    pub(in crate::read) fn id(&self, kind: &str, number: u32) -> String {
        format!("{kind}_{}", self.seal(Self::tweak(kind), number))
    }

    pub(in crate::read) fn number(&self, kind: &str, sealed: &str) -> Option<u32> {
        self.open(Self::tweak(kind), sealed)
    }

    /// For a hash of dense ids that a viewer gets to see. Without the secret, trying every id would undo it.
    pub(in crate::read) fn hasher(&self) -> Xxh3 {
        let mut hasher = Xxh3::new();
        hasher.update(&self.secret);
        hasher
    }

    fn tweak(kind: &str) -> u64 {
        xxh3_128_with_seed(kind.as_bytes(), 0) as u64
    }
}
