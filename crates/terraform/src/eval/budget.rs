//! What one evaluation may use. A few lines can ask for any amount of work, and the rest is unknown once this is spent.

use std::collections::BTreeSet;
use std::fmt;

use super::Failure::{self, Past};
use super::datum::{Datum, Keying, Listing};
use super::types::Type;

const MOST_STEPS: usize = 60_000_000;
/// The bytes of all values and origins that are made, whether or not they are kept.
const MOST_MADE: usize = 1 << 30;
/// The bytes of all resources' arguments. Shared text counts each time, since each is compared on its own.
const MOST_DECLARED: usize = 256 << 20;
pub const LARGEST_VALUE: usize = 64 << 20;
pub const DEEPEST_VALUE: usize = 100;
const BYTES_IN_A_STEP: usize = 64;
/// Printing a fraction or a long number takes as long as this many steps.
pub const STEPS_IN_A_FRACTION: usize = 200;

/// About how many bytes each of these takes.
pub const MEMBER: usize = size_of::<Datum>();
pub const ENTRY: usize = 80;
pub const MAP: usize = 640;
pub const ORIGIN: usize = 150;

/// A limit of what is evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    Steps,
    Made,
    Declared,
    Depth,
    Value,
    Template,
    Members,
    Count,
    Instances,
    Number,
    Pattern,
    Folders,
    Gzip,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Steps => "60,000,000 steps",
            Self::Made => "1 GiB of values made",
            Self::Declared => "256 MiB of resources' arguments",
            Self::Depth => "expressions and references 400 deep",
            Self::Value => "64 MiB or 100 levels in one value",
            Self::Template => "8 MiB from one template",
            Self::Members => "1,000,000 members from one function",
            Self::Count => "100,000 instances of one block",
            Self::Instances => "200,000 instances in one stack",
            Self::Number => "1,200 digits in one number",
            Self::Pattern => "1 MiB for one compiled regular expression",
            Self::Folders => "32 folders deep in fileset()",
            Self::Gzip => "64 KiB of text for base64gzip()",
        })
    }
}

type Paid = Result<(), Failure>;

#[derive(Default)]
pub struct Budget {
    steps: usize,
    made: usize,
    declared: usize,
    pub passed: BTreeSet<Limit>,
}

/// Shared branches can make a small expression stand for a vast value, or for a null of a vast type.
#[derive(Default)]
struct Scale {
    bytes: usize,
    fractions: usize,
}

impl Scale {
    fn add(&mut self, bytes: usize, depth: usize) -> Option<()> {
        self.bytes += bytes;
        (self.bytes <= LARGEST_VALUE && depth <= DEEPEST_VALUE).then_some(())
    }

    fn add_type(&mut self, own: &Type, depth: usize) -> Option<()> {
        own.members().into_iter().try_for_each(|member| {
            self.add(MEMBER, depth)?;
            self.add_type(member, depth + 1)
        })
    }

    fn add_datum(&mut self, datum: &Datum, depth: usize) -> Option<()> {
        self.add(MEMBER + datum.text().len(), depth)?;
        match datum {
            Datum::Bool(_) | Datum::String(_) | Datum::Unknown(_) | Datum::Secret(_) => Some(()),
            Datum::Number(number) => {
                self.fractions += usize::from(!number.is_small());
                Some(())
            }
            Datum::Null(own) => self.add_type(own, depth),
            Datum::Items(Listing::List(own) | Listing::Set(own), _)
            | Datum::Entries(Keying::Map(own), _)
                if datum.children().next().is_none() =>
            {
                self.add_type(own, depth)
            }
            Datum::Items(..) | Datum::Entries(..) | Datum::Marked(..) => {
                for key in datum.entries().keys() {
                    self.bytes += ENTRY + key.len();
                }
                let mut children = datum.children();
                children.try_for_each(|child| self.add_datum(child, depth + 1))
            }
        }
    }
}

impl Budget {
    /// Notes that the limit was passed.
    pub fn pass(&mut self, limit: Limit) -> Failure {
        self.passed.insert(limit);
        Past(limit)
    }

    /// Once any part of the budget is spent, nothing more can be paid for.
    pub fn left(&mut self) -> Paid {
        let limit = if self.declared >= MOST_DECLARED {
            Limit::Declared
        } else if self.made >= MOST_MADE {
            Limit::Made
        } else if self.steps >= MOST_STEPS {
            Limit::Steps
        } else {
            return Ok(());
        };
        Err(self.pass(limit))
    }

    pub fn spend(&mut self, steps: usize) -> Paid {
        self.steps = self.steps.saturating_add(steps);
        self.left()
    }

    /// Pays for going through this many bytes.
    pub fn read(&mut self, bytes: usize) -> Paid {
        self.spend(bytes / BYTES_IN_A_STEP)
    }

    pub fn make(&mut self, bytes: usize) -> Paid {
        self.left()?;
        self.made = self.made.saturating_add(bytes);
        self.left()
    }

    /// Pays for one value before it is made.
    pub fn reserve(&mut self, bytes: usize) -> Paid {
        if bytes > LARGEST_VALUE {
            return Err(self.pass(Limit::Value));
        }
        self.make(bytes)
    }

    pub fn declare(&mut self, bytes: usize) -> Paid {
        self.left()?;
        self.declared = self.declared.saturating_add(bytes);
        self.left()
    }

    /// Pays for walking the values, and gives their bytes unless together they are past the limit for one.
    pub fn weigh<'a>(
        &mut self,
        values: impl IntoIterator<Item = &'a Datum>,
    ) -> Result<usize, Failure> {
        self.left()?;
        let mut scale = Scale::default();
        let mut values = values.into_iter();
        let fits = values.try_for_each(|value| scale.add_datum(value, 0));
        self.spend(scale.bytes / BYTES_IN_A_STEP + scale.fractions * STEPS_IN_A_FRACTION)?;
        fits.map(|()| scale.bytes)
            .ok_or_else(|| self.pass(Limit::Value))
    }
}
