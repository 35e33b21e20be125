//! What one evaluation may use. A few lines can ask for any amount of work, and the rest is unknown once this is spent.

use driftscope_model::Value;

const MOST_STEPS: usize = 60_000_000;
/// The bytes of all values and origins that are made, whether or not they are kept.
const MOST_MADE: usize = 1 << 30;
/// The bytes of all resources' arguments. Shared text counts each time, since each is compared on its own.
const MOST_DECLARED: usize = 256 << 20;
const LARGEST_VALUE: usize = 64 << 20;
const DEEPEST_VALUE: usize = 100;
const BYTES_IN_A_STEP: usize = 64;

/// About how many bytes each of these takes.
pub const MEMBER: usize = 24;
pub const ENTRY: usize = 80;
pub const MAP: usize = 560;
pub const ORIGIN: usize = 150;

#[derive(Default)]
pub struct Budget {
    steps: usize,
    made: usize,
    declared: usize,
}

/// Adds the value's bytes to `size`. Shared branches can make a small expression stand for a vast value.
fn measure(value: &Value, depth: usize, size: &mut usize) -> Option<()> {
    *size += MEMBER + value.text().len();
    if *size > LARGEST_VALUE || depth > DEEPEST_VALUE {
        return None;
    }
    for key in value.entries().keys() {
        *size += ENTRY + key.len();
    }
    let mut children = value.children();
    children.try_for_each(|child| measure(child, depth + 1, size))
}

impl Budget {
    /// `None` once any part of it is spent, as from each of the others.
    pub fn left(&self) -> Option<()> {
        (self.steps < MOST_STEPS && self.made < MOST_MADE && self.declared < MOST_DECLARED)
            .then_some(())
    }

    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps = self.steps.saturating_add(steps);
        self.left()
    }

    /// Pays for going through this many bytes.
    pub fn read(&mut self, bytes: usize) -> Option<()> {
        self.spend(bytes / BYTES_IN_A_STEP)
    }

    pub fn make(&mut self, bytes: usize) -> Option<()> {
        self.made = self.made.saturating_add(bytes);
        self.left()
    }

    pub fn declare(&mut self, bytes: usize) -> Option<()> {
        self.declared = self.declared.saturating_add(bytes);
        self.left()
    }

    /// Pays for walking the values, and gives their bytes unless together they are past the limit for one.
    pub fn weigh<'a>(&mut self, values: impl IntoIterator<Item = &'a Value>) -> Option<usize> {
        let mut size = 0;
        let mut values = values.into_iter();
        let fits = values.try_for_each(|value| measure(value, 0, &mut size));
        self.read(size).and(fits).map(|()| size)
    }
}
