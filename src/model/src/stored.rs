//! How the types that minicbor does not know are stored. Records name these in their `#[cbor(..)]` attributes.

use minicbor::decode::Error;
use minicbor::{Decode, Decoder};

/// For `skip_if`. A default value at the end of a record takes no room.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads a list with one allocation of the right size. minicbor's own grows by doubling.
pub fn list<'b, C, T: Decode<'b, C>, L: From<Vec<T>>>(decoder: &mut Decoder<'b>, context: &mut C) -> Result<L, Error> {
    /// So that a damaged length reserves little.
    const MAX_RESERVED: u64 = 1 << 16;
    let length = decoder.array()?.ok_or_else(|| Error::message("a list has no length"))?;
    let mut items = Vec::with_capacity(length.min(MAX_RESERVED) as usize);
    for _ in 0..length {
        items.push(T::decode(decoder, context)?);
    }
    Ok(items.into())
}

/// An `Arc<T>` is stored as its `T`.
pub mod arc {
    use std::sync::Arc;

    use minicbor::encode::{Error, Write};
    use minicbor::{Decode, Decoder, Encode, Encoder};

    pub fn encode<C, T: Encode<C> + ?Sized, W: Write>(
        value: &Arc<T>,
        encoder: &mut Encoder<W>,
        context: &mut C,
    ) -> Result<(), Error<W::Error>> {
        T::encode(value, encoder, context)
    }

    pub fn decode<'b, C, T: Decode<'b, C>>(
        decoder: &mut Decoder<'b>,
        context: &mut C,
    ) -> Result<Arc<T>, minicbor::decode::Error> {
        T::decode(decoder, context).map(Arc::new)
    }
}

/// An `Option<Arc<T>>` is stored as an `Option<T>`.
pub mod optional_arc {
    use std::sync::Arc;

    use minicbor::encode::{Error, Write};
    use minicbor::{Decode, Decoder, Encode, Encoder};

    pub fn encode<C, T: Encode<C>, W: Write>(
        value: &Option<Arc<T>>,
        encoder: &mut Encoder<W>,
        context: &mut C,
    ) -> Result<(), Error<W::Error>> {
        value.as_deref().encode(encoder, context)
    }

    pub fn decode<'b, C, T: Decode<'b, C>>(
        decoder: &mut Decoder<'b>,
        context: &mut C,
    ) -> Result<Option<Arc<T>>, minicbor::decode::Error> {
        Ok(Option::<T>::decode(decoder, context)?.map(Arc::new))
    }
}

/// An `ArcStr` is stored as text.
pub mod text {
    use arcstr::ArcStr;
    use minicbor::encode::{Error, Write};
    use minicbor::{Decoder, Encoder};

    pub fn encode<C, W: Write>(text: &ArcStr, encoder: &mut Encoder<W>, _: &mut C) -> Result<(), Error<W::Error>> {
        encoder.str(text)?.ok()
    }

    pub fn decode<C>(decoder: &mut Decoder<'_>, _: &mut C) -> Result<ArcStr, minicbor::decode::Error> {
        decoder.str().map(ArcStr::from)
    }
}
