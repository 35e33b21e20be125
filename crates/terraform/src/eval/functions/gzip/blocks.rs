//! The blocks of RFC 1951. Each is written in whichever of the three forms Terraform takes for the shortest.

use super::repeats::Token;

const END_OF_BLOCK: usize = 256;
const SYMBOLS: usize = 286;
const DISTANCES: usize = 30;
const LONGEST_CODE: usize = 15;
const LONGEST_HEADER_CODE: usize = 7;
const HEADER_ORDER: [usize; 19] = [
    16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15,
];

/// A number, and how many bits it takes.
type Field = (usize, usize);
/// A symbol to be coded, and the plain bits after it.
type Symbol = (usize, Field);

#[derive(Default)]
pub struct Stream {
    bytes: Vec<u8>,
    bits: usize,
}

/// Lengths and distances fall into ranges that double in width after every `1 << shift` of them.
fn ranged(number: usize, shift: usize) -> Symbol {
    let extra = (number.max(1).ilog2() as usize).saturating_sub(shift);
    (
        (extra << shift) + (number >> extra),
        (number % (1 << extra), extra),
    )
}

/// A token's literal or length, and its distance.
fn symbols_of(token: &Token) -> (Symbol, Option<Symbol>) {
    match *token {
        Token::Byte(byte) => ((byte.into(), (0, 0)), None),
        Token::Repeat { length, distance } => {
            let (range, extra) = if length == 258 {
                (28, (0, 0))
            } else {
                ranged(length - 3, 2)
            };
            (
                (END_OF_BLOCK + 1 + range, extra),
                Some(ranged(distance - 1, 1)),
            )
        }
    }
}

fn counted<'a>(symbols: impl IntoIterator<Item = &'a Symbol>, alphabet: usize) -> Vec<usize> {
    let mut counts = vec![0; alphabet];
    for (symbol, _) in symbols {
        counts[*symbol] += 1;
    }
    counts
}

/// The length of each symbol's code, by package-merge. Of equal weights a package goes first.
fn code_lengths(counts: &[usize], longest: usize) -> Vec<usize> {
    let mut used: Vec<_> = (0..counts.len())
        .filter(|symbol| counts[*symbol] > 0)
        .collect();
    used.sort_by_key(|symbol| counts[*symbol]);
    let mut rows: Vec<Vec<(usize, Option<usize>)>> = Vec::new();
    for _ in 0..longest.min(used.len().max(2) - 1) {
        let pairs = rows.last().into_iter().flat_map(|row| row.chunks_exact(2));
        let mut row: Vec<_> = pairs.map(|pair| (pair[0].0 + pair[1].0, None)).collect();
        row.extend(used.iter().map(|symbol| (counts[*symbol], Some(*symbol))));
        row.sort_by_key(|(weight, _)| *weight);
        rows.push(row);
    }
    let mut lengths = vec![0; counts.len()];
    let mut wanted = (2 * used.len() - 2).max(1);
    for row in rows.iter().rev() {
        for (_, symbol) in &row[..std::mem::take(&mut wanted)] {
            match symbol {
                Some(symbol) => lengths[*symbol] += 1,
                None => wanted += 2,
            }
        }
    }
    lengths
}

/// The canonical codes of these lengths, with their first bit lowest.
fn codes(lengths: &[usize]) -> Vec<Field> {
    let mut codes = vec![(0, 0); lengths.len()];
    let mut next = 0usize;
    for length in 1..=LONGEST_CODE {
        next <<= 1;
        for symbol in (0..lengths.len()).filter(|symbol| lengths[*symbol] == length) {
            codes[symbol] = (
                next.reverse_bits() >> (usize::BITS as usize - length),
                length,
            );
            next += 1;
        }
    }
    codes
}

fn runs(lengths: &[usize]) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    for run in lengths.chunk_by(|a, b| a == b) {
        let (length, mut left) = (run[0], run.len());
        while left > 0 {
            let (symbol, least, most, bits) = match (length, left) {
                (0, 11..) => (18, 11, 138, 7),
                (0, 3..) => (17, 3, 10, 3),
                (_, 3..) if left < run.len() => (16, 3, 6, 2),
                _ => (length, 1, 1, 0),
            };
            symbols.push((symbol, (left.min(most) - least, bits)));
            left -= left.min(most);
        }
    }
    symbols
}

/// What starts a block that has codes of its own.
fn header(literals: &[usize], distances: &[usize]) -> Vec<Field> {
    let used = |lengths: &[usize]| {
        lengths
            .iter()
            .rposition(|length| *length > 0)
            .map_or(0, |last| last + 1)
    };
    let symbols = runs(&[&literals[..used(literals)], &distances[..used(distances)]].concat());
    let lengths = code_lengths(&counted(&symbols, HEADER_ORDER.len()), LONGEST_HEADER_CODE);
    let ordered = HEADER_ORDER.map(|symbol| lengths[symbol]);
    let sent = used(&ordered).max(4);
    let mut fields = vec![
        (0b100, 3),
        (used(literals) - 257, 5),
        (used(distances) - 1, 5),
        (sent - 4, 4),
    ];
    fields.extend(ordered[..sent].iter().map(|length| (*length, 3)));
    let codes = codes(&lengths);
    fields.extend(
        symbols
            .iter()
            .flat_map(|(symbol, extra)| [codes[*symbol], *extra]),
    );
    fields
}

impl Stream {
    fn put(&mut self, (number, width): Field) {
        for bit in 0..width {
            self.bytes.resize(self.bits / 8 + 1, 0);
            self.bytes[self.bits / 8] |= ((number >> bit & 1) as u8) << (self.bits % 8);
            self.bits += 1;
        }
    }

    fn store(&mut self, kind: Field, bytes: &[u8]) {
        self.put(kind);
        let length = bytes.len() as u16;
        self.bytes
            .extend([&length.to_le_bytes(), &(!length).to_le_bytes(), bytes].concat());
        self.bits = 8 * self.bytes.len();
    }

    pub fn add_block(&mut self, tokens: &[Token], covered: &[u8]) {
        let end = ((END_OF_BLOCK, (0, 0)), None);
        let symbols: Vec<_> = tokens.iter().map(symbols_of).chain([end]).collect();
        let literals = counted(symbols.iter().map(|(literal, _)| literal), SYMBOLS);
        let mut distances = counted(symbols.iter().flat_map(|(_, distance)| distance), DISTANCES);
        // A block without repeats still has one distance code, which counts towards its size.
        let unused = usize::from(distances.iter().all(|count| *count == 0));
        distances[0] += unused;
        let written = |mut fields: Vec<Field>, literals: &[usize], distances: &[usize]| {
            let (literal_codes, distance_codes) = (codes(literals), codes(distances));
            for ((literal, extra), distance) in &symbols {
                fields.extend([literal_codes[*literal], *extra]);
                fields.extend(
                    distance
                        .iter()
                        .flat_map(|(distance, extra)| [distance_codes[*distance], *extra]),
                );
            }
            let size: usize = fields.iter().map(|(_, width)| width).sum();
            (size + unused * distances[0], fields)
        };
        let standard = [vec![8; 144], vec![9; 112], vec![7; 24], vec![8; 8]].concat();
        let fixed = written(vec![(0b010, 3)], &standard, &[5; DISTANCES]);
        let [literals, distances] =
            [literals, distances].map(|counts| code_lengths(&counts, LONGEST_CODE));
        let own = written(header(&literals, &distances), &literals, &distances);
        let (size, fields) = if own.0 < fixed.0 { own } else { fixed };
        if covered.len() <= u16::MAX.into() && 8 * (covered.len() + 5) < size {
            return self.store((0b000, 3), covered);
        }
        for field in fields {
            self.put(field);
        }
    }

    /// Terraform flushes the stream and then closes it, and each writes an empty block.
    pub fn finish(mut self) -> Vec<u8> {
        self.store((0b000, 3), &[]);
        self.store((0b001, 3), &[]);
        self.bytes
    }
}
