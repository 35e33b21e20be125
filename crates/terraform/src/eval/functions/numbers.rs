//! Functions on numbers.

use std::cmp::Ordering;

use dashu_int::{IBig, Sign};

use super::collections::settled;
use super::{all_of, known};
use crate::eval::Failure::{self, Invalid, Past};
use crate::eval::budget::{self, Budget};
use crate::eval::datum::{Datum, Listing};
use crate::eval::number::{self, Number};
use crate::eval::types::Type;
use crate::eval::{Computed, Limit};

/// Terraform's own limit.
const LONGEST_RANGE: usize = 1024;

pub fn absolute(number: &Datum) -> Computed {
    let number = number.number()?;
    known(if number.is_negative() {
        number.negated()
    } else {
        number
    })
}

pub fn ceiling(number: &Datum) -> Computed {
    known(number.number()?.rounded_towards(Sign::Positive)?)
}

pub fn floor(number: &Datum) -> Computed {
    known(number.number()?.rounded_towards(Sign::Negative)?)
}

pub fn signum(number: &Datum) -> Computed {
    known(Number::counted(number.int()?.signum()))
}

/// Of equal numbers the first is taken.
fn extreme(numbers: &[Datum], side: Ordering) -> Computed {
    let numbers = all_of(numbers, Datum::number)?.into_iter();
    let best = numbers.reduce(|best, next| {
        if next.compare(&best) == side {
            next
        } else {
            best
        }
    });
    known(best.ok_or(Invalid)?)
}

pub fn max(numbers: &[Datum]) -> Computed {
    extreme(numbers, Ordering::Greater)
}

pub fn min(numbers: &[Datum]) -> Computed {
    extreme(numbers, Ordering::Less)
}

pub fn sum(list: &Datum) -> Computed {
    let numbers = all_of(settled(list)?, Datum::number)?;
    let (first, rest) = numbers.split_first().ok_or(Invalid)?;
    known(
        rest.iter()
            .try_fold(first.clone(), |sum, next| sum.plus(next))?,
    )
}

fn float(number: &Datum) -> Result<f64, Failure> {
    let number = number.number()?;
    let fits = number.float().is_finite() || number.is_infinite();
    fits.then(|| number.float()).ok_or(Invalid)
}

/// By the series that Terraform uses. The system's logarithm can differ in the last digit.
fn ln(number: f64) -> f64 {
    const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    const ODD: [f64; 4] = [
        0.147_981_986_051_165_86,
        0.181_835_721_616_180_5,
        0.285_714_287_436_623_9,
        0.666_666_666_666_673_5,
    ];
    const EVEN: [f64; 3] = [
        0.153_138_376_992_093_73,
        0.222_221_984_321_497_84,
        0.399_999_999_994_094_2,
    ];
    if !number.is_normal() || number < 0.0 {
        return number.ln();
    }
    let mut twos = f64::from((number.to_bits() >> 52) as i32 - 1023);
    let mut rest = f64::from_bits(number.to_bits() & ((1 << 52) - 1) | 1f64.to_bits());
    if rest >= std::f64::consts::SQRT_2 {
        (twos, rest) = (twos + 1.0, rest / 2.0);
    }
    let above = rest - 1.0;
    let ratio = above / (2.0 + above);
    let square = ratio * ratio;
    let fourth = square * square;
    let series = |terms: &[f64]| terms.iter().fold(0.0, |sum, term| term + fourth * sum);
    let tail = square * series(&ODD) + fourth * series(&EVEN);
    let half_square = 0.5 * above * above;
    twos * LN_2[0] - ((half_square - (ratio * (half_square + tail) + twos * LN_2[1])) - above)
}

pub fn logarithm(number: &Datum, base: &Datum) -> Computed {
    known(Number::from_float(ln(float(number)?) / ln(float(base)?))?)
}

/// By repeated squaring, whose roundings show in Terraform's last digits.
pub fn power(base: &Datum, exponent: &Datum) -> Computed {
    let (base, exponent) = (float(base)?, float(exponent)?);
    let direct = base.powf(exponent);
    if exponent.abs() == 0.5 && base > 0.0 {
        let root = base.sqrt();
        return known(Number::from_float(if exponent < 0.0 {
            1.0 / root
        } else {
            root
        })?);
    }
    if !direct.is_normal() || !direct.recip().is_normal() || exponent.abs() > f64::from(u32::MAX) {
        return known(Number::from_float(direct)?);
    }
    let (mut times, mut fraction) = (exponent.abs() as u64, exponent.abs().fract());
    if fraction > 0.5 {
        (times, fraction) = (times + 1, fraction - 1.0);
    }
    let mut result = if fraction == 0.0 {
        1.0
    } else {
        (fraction * ln(base)).exp()
    };
    let mut square = base;
    while times > 0 {
        if times % 2 == 1 {
            result *= square;
        }
        (times, square) = (times / 2, square * square);
    }
    known(Number::from_float(if exponent < 0.0 {
        1.0 / result
    } else {
        result
    })?)
}

/// Above base 36, capitals are the digits after `z`.
pub fn parse_whole(text: &Datum, base: &Datum) -> Computed {
    let (Datum::String(text), base @ 2..=62) = (text, base.count()?) else {
        return Err(Invalid);
    };
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    if digits.len() > number::MOST_DIGITS {
        return Err(Past(Limit::Number));
    }
    let mut whole = IBig::ZERO;
    for digit in digits.chars() {
        let capital = if base > 36 && digit.is_ascii_uppercase() {
            26
        } else {
            0
        };
        let digit = digit.to_digit(36).map(|digit| digit as usize + capital);
        whole = whole * base + digit.filter(|digit| *digit < base).ok_or(Invalid)?;
    }
    match digits {
        "" => Err(Invalid),
        _ if text.starts_with('-') => known(Number::from_whole(-whole)?),
        _ => known(Number::from_whole(whole)?),
    }
}

pub fn range(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let unit = |start: &Number, end: &Number| {
        Number::counted(if end.compare(start).is_lt() { -1 } else { 1 })
    };
    let zero = Number::zero();
    let (mut next, end, step) = match &all_of(arguments, Datum::number)?[..] {
        [end] => (zero.clone(), end.clone(), unit(&zero, end)),
        [start, end] => (start.clone(), end.clone(), unit(start, end)),
        [start, end, step] => (start.clone(), end.clone(), step.clone()),
        _ => return Err(Invalid),
    };
    let before = if step.compare(&zero).is_lt() {
        Ordering::Greater
    } else {
        Ordering::Less
    };
    if end.compare(&next) == before {
        return Err(Invalid);
    }
    let mut members = Vec::new();
    while next.compare(&end) == before && !next.equals(&end) {
        budget.spend(if next.is_small() && end.is_small() {
            1
        } else {
            budget::STEPS_IN_A_FRACTION
        })?;
        if members.len() == LONGEST_RANGE {
            return Err(Invalid);
        }
        let following = next.plus(&step)?;
        members.push(std::mem::replace(&mut next, following));
    }
    Ok(Datum::listed(Listing::List(Type::Number), members))
}
