//! A column's type, as far as lineage needs it: its structure, and the name of a scalar.

use std::rc::Rc;

use lineage_model::{Sym, same_without_case};

/// Deeper than any real type.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, Default)]
pub enum Type {
    #[default]
    Unknown,
    /// As written.
    Scalar(Sym),
    Array(Rc<Type>),
    /// A field called `*` stands for unknown ones.
    Struct(Rc<[(Sym, Type)]>),
}

/// Numbers from the narrowest to the widest, by how their names start.
const NUMBERS: [&str; 6] = [
    "tinyint byteint smallint int2 smallserial",
    "integer int4 int32 mediumint serial pls_integer binary_integer",
    "bigint int long uint bigserial",
    "numeric number dec bignumeric money smallmoney",
    "real float4 float32 binary_float",
    "double float binary_double",
];
const TIMES: &str = "date time interval smalldatetime bool bit uuid uniqueidentifier";
const TEXTS: &str = "text string char varchar nchar nvarchar ntext clob nclob longtext mediumtext name sysname json xml \
    variant binary varbinary byte blob raw";

impl Type {
    pub fn scalar(name: &str) -> Self {
        Self::Scalar(Sym::new(name))
    }

    /// `STRUCT<a INT, b ARRAY<STRING>>`, `ROW(a int)[]`, `Nested(a UInt8)`
    pub fn parse(text: &str) -> Self {
        Self::parse_at(text, 0)
    }

    fn parse_at(text: &str, depth: usize) -> Self {
        let text = text.trim();
        let inner = |text| Self::parse_at(text, depth + 1);
        if text.is_empty() || depth > MAX_DEPTH {
            return Self::Unknown;
        }
        if let Some((element, _)) =
            text.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')).filter(|it| !it.0.is_empty())
        {
            return Self::Array(Rc::new(inner(element)));
        }
        let Some((head, inside)) = text.split_once(['<', '(']) else { return Self::scalar(text) };
        let inside = &inside[..inside.rfind(['>', ')']).unwrap_or(inside.len())];
        let fields = || {
            let field = |(at, item): (usize, &str)| {
                let quote = item.chars().next().filter(|first| "\"`[".contains(*first));
                let parts = match quote {
                    Some(quote) => item[1..].split_once(if quote == '[' { ']' } else { quote }),
                    None => item.split_once([' ', ':', '\n', '\t']).filter(|(name, _)| !name.contains(['<', '('])),
                };
                let (name, rest) = parts.map_or_else(|| (format!("col{}", at + 1), item), |it| (it.0.into(), it.1));
                (Sym::new(&name), Self::parse_at(rest.trim_start_matches([' ', ':']), depth + 1))
            };
            Self::Struct(items(inside).enumerate().map(field).collect())
        };
        match head.trim().to_ascii_lowercase().as_str() {
            "array" | "list" | "multiset" => Self::Array(Rc::new(inner(inside))),
            "nullable" | "lowcardinality" => inner(inside),
            "nested" => Self::Array(Rc::new(fields())),
            "" | "struct" | "row" | "tuple" | "object" | "record" | "table" => fields(),
            _ => Self::scalar(text),
        }
    }

    /// Of a struct, or of the structs in an array.
    pub fn fields(&self) -> Option<&[(Sym, Self)]> {
        match self {
            Self::Struct(fields) => Some(fields),
            Self::Array(element) => element.fields(),
            _ => None,
        }
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        self.fields()?.iter().find(|(own, _)| same_without_case(own, name)).map(|(_, field)| field)
    }

    pub fn element(&self) -> Self {
        if let Self::Array(element) = self { (**element).clone() } else { self.clone() }
    }

    /// With the fields that this path names, whatever their types.
    pub fn with_field(&self, name: &str, field: Self) -> Self {
        match self {
            Self::Array(element) => Self::Array(Rc::new(element.with_field(name, field))),
            _ if self.field(name).is_some() => self.clone(),
            _ => Self::Struct(self.fields().into_iter().flatten().cloned().chain([(Sym::new(name), field)]).collect()),
        }
    }

    fn is_among(&self, names: &str) -> bool {
        let Self::Scalar(own) = self else { return false };
        names.split(' ').any(|name| own.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name)))
    }

    /// Its place among the types of numbers.
    pub fn width(&self) -> Option<usize> {
        let is_plain_int = matches!(self, Self::Scalar(name) if name.eq_ignore_ascii_case("int"));
        if is_plain_int {
            Some(1)
        } else {
            NUMBERS.iter().position(|names| self.is_among(names) && !self.is_among("interval"))
        }
    }

    /// Whether its values, put into SQL, can only be literals.
    pub fn is_literal(&self) -> bool {
        self.width().is_some() || self.is_among(TIMES)
    }

    /// Whether it is known to have no fields. Any other name may be that of a record type.
    pub fn is_plain(&self) -> bool {
        match self {
            Self::Array(element) => element.is_plain(),
            _ => self.is_literal() || self.is_among(TEXTS),
        }
    }

    /// For a scalar, or an array of them.
    pub fn name(&self) -> Option<Sym> {
        match self {
            Self::Scalar(name) => Some(name.clone()),
            Self::Array(element) => element.name().map(|name| Sym::new(&format!("{name}[]"))),
            _ => None,
        }
    }
}

/// The parts between commas that are outside brackets.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let divides = move |c: char| {
        depth = (depth + usize::from("(<".contains(c))).saturating_sub(usize::from(")>".contains(c)));
        c == ',' && depth == 0
    };
    list.split(divides).map(str::trim).filter(|item| !item.is_empty())
}
