//! Terraform's numbers: binary, 512 bits wide when written, and narrower when counted or made by `pow()`.

use std::cmp::Ordering;
use std::fmt;
use std::sync::{Arc, LazyLock};

use dashu_float::round::mode::HalfEven;
use dashu_float::{Context, FBig, Repr};
use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, Sign, UBig};
use regex::Regex;

use super::Failure::{self, Invalid, Past};
use super::Limit;
use super::decimal::Decimal;

const WRITTEN: usize = 512;
const COUNTED: usize = 64;
const FLOAT: usize = f64::MANTISSA_DIGITS as usize;
/// Of ten and of two. Printing a number takes time with the square of its exponent.
pub const MOST_DIGITS: usize = 1200;
const LARGEST_EXPONENT: usize = 4096;

static SPELLING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([-+]?)([0-9]*)(?:\.([0-9]*))?(?:([eEpP])([-+]?[0-9]+))?$")
        .expect("a valid pattern")
});

type Outcome = Result<Number, Failure>;

#[derive(Clone, Debug)]
pub struct Number {
    /// The bits that results are rounded to, which also decide how many digits are printed.
    precision: u16,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    /// A whole number that every precision holds. Never minus zero.
    Small(i64),
    Finite(Arc<Repr<2>>),
    /// An infinity, or minus zero.
    Special(f64),
}

#[derive(Clone, Copy)]
enum Operation {
    Add,
    Multiply,
    Divide,
}

fn is_small(whole: i64) -> bool {
    whole.unsigned_abs() < 1 << FLOAT
}

impl From<usize> for Number {
    fn from(count: usize) -> Self {
        Self::counted(count as i64)
    }
}

impl Number {
    fn new(form: Form, precision: usize) -> Self {
        let precision = precision as u16;
        Self { precision, form }
    }

    pub fn zero() -> Self {
        Self::new(Form::Small(0), FLOAT)
    }

    pub fn counted(count: i64) -> Self {
        Self::new(Form::Small(count), COUNTED)
    }

    fn of(repr: Repr<2>, precision: usize) -> Outcome {
        let magnitude = repr.exponent() + repr.digits() as isize;
        if magnitude.unsigned_abs() > LARGEST_EXPONENT {
            return Err(Past(Limit::Number));
        }
        let form = if repr.significand().is_zero() {
            Form::Small(0)
        } else if repr.exponent() >= 0 && magnitude <= FLOAT as isize {
            let significand = i64::try_from(repr.significand()).or(Err(Invalid))?;
            Form::Small(significand << repr.exponent())
        } else {
            Form::Finite(Arc::new(repr))
        };
        Ok(Self::new(form, precision))
    }

    fn special(value: f64, precision: usize) -> Outcome {
        if value.is_nan() {
            return Err(Invalid);
        }
        let is_zero = value == 0.0 && value.is_sign_positive();
        let form = if is_zero {
            Form::Small(0)
        } else {
            Form::Special(value)
        };
        Ok(Self::new(form, precision))
    }

    pub fn from_whole(whole: IBig) -> Outcome {
        let precision = (&whole).unsigned_abs().bit_len().max(COUNTED);
        Self::of(Repr::new(whole, 0), precision)
    }

    /// The result of a function that works on 64-bit floats.
    pub fn from_float(float: f64) -> Outcome {
        if float == 0.0 || !float.is_finite() {
            return Self::special(float, FLOAT);
        }
        Self::of(Repr::try_from(float).or(Err(Invalid))?, FLOAT)
    }

    /// The number that was written with the digits that this float prints as.
    pub fn from_printed(float: f64) -> Outcome {
        if float == 0.0 {
            return Self::special(float, WRITTEN);
        }
        if float.fract() == 0.0 && is_small(float as i64) {
            return Ok(Self::new(Form::Small(float as i64), WRITTEN));
        }
        Self::parse(&format!("{float:e}"))
    }

    pub fn parse(text: &str) -> Outcome {
        match (text, text.parse()) {
            (_, Ok(whole)) if whole != 0 && is_small(whole) => {
                return Ok(Self::new(Form::Small(whole), WRITTEN));
            }
            ("Inf" | "inf" | "+Inf" | "+inf", _) => return Self::special(f64::INFINITY, WRITTEN),
            ("-Inf" | "-inf", _) => return Self::special(f64::NEG_INFINITY, WRITTEN),
            _ => {}
        }
        let parts = SPELLING.captures(text).ok_or(Invalid)?;
        let part = |index| parts.get(index).map_or("", |part| part.as_str());
        let exponent: i32 = match part(5) {
            "" => 0,
            written => written.parse().or(Err(Past(Limit::Number)))?,
        };
        let digits = [part(2), part(3)].concat();
        if digits.len().max(exponent.unsigned_abs() as usize) > MOST_DIGITS {
            return Err(Past(Limit::Number));
        }
        let (twos, tens) = match part(4) {
            "p" | "P" => (exponent as isize, 0),
            _ => (0, exponent as isize),
        };
        let tens = tens - part(3).len() as isize;
        let digits = Repr::new(digits.parse().or(Err(Invalid))?, twos);
        let scale = Repr::new(IBig::from(10).pow(tens.unsigned_abs()), 0);
        let operation = if tens < 0 {
            Operation::Divide
        } else {
            Operation::Multiply
        };
        let number = Self::rounded(operation, &digits, &scale, WRITTEN)?;
        Ok(if part(1) == "-" {
            number.negated()
        } else {
            number
        })
    }

    fn rounded(operation: Operation, a: &Repr<2>, b: &Repr<2>, precision: usize) -> Outcome {
        let context = Context::<HalfEven>::new(precision);
        let result = match operation {
            // The crate's own difference can keep one bit too many.
            Operation::Add => {
                let exponent = a.exponent().min(b.exponent());
                let [a, b] = [a, b].map(|it| it.significand() << it.exponent().abs_diff(exponent));
                let exact = FBig::<HalfEven>::from_parts(a + b, exponent);
                Ok(exact.with_precision(precision))
            }

            Operation::Multiply => context.mul(a, b),
            Operation::Divide => context.div(a, b),
        };
        Self::of(result.or(Err(Invalid))?.value().into_repr(), precision)
    }

    /// Zero for what is special.
    fn repr(&self) -> Repr<2> {
        match &self.form {
            Form::Small(whole) => Repr::new((*whole).into(), 0),
            Form::Finite(repr) => (**repr).clone(),
            Form::Special(_) => Repr::zero(),
        }
    }

    /// A float with the same sign, that is zero or infinite when this is.
    fn likeness(&self) -> f64 {
        match &self.form {
            Form::Small(whole) => whole.signum() as f64,
            Form::Finite(repr) if repr.sign() == Sign::Negative => -1.0,
            Form::Finite(_) => 1.0,
            Form::Special(value) => *value,
        }
    }

    pub fn is_negative(&self) -> bool {
        self.likeness().is_sign_negative()
    }

    pub fn is_infinite(&self) -> bool {
        self.likeness().is_infinite()
    }

    pub fn is_zero(&self) -> bool {
        self.likeness() == 0.0
    }

    pub fn is_small(&self) -> bool {
        matches!(self.form, Form::Small(_))
    }

    fn widest(&self, other: &Self) -> usize {
        self.precision.max(other.precision).into()
    }

    fn operate(&self, operation: Operation, other: &Self, precision: usize) -> Outcome {
        let (a, b) = (self.likeness(), other.likeness());
        let (likeness, is_special) = match operation {
            Operation::Add => (a + b, !(a + b).is_finite() || a == 0.0 && b == 0.0),
            Operation::Multiply => (a * b, (a * b).abs() != 1.0),
            Operation::Divide => (a / b, (a / b).abs() != 1.0),
        };
        if is_special {
            return Self::special(likeness, precision);
        }
        let whole = match (operation, &self.form, &other.form) {
            (Operation::Add, Form::Small(a), Form::Small(b)) => a.checked_add(*b),
            (Operation::Multiply, Form::Small(a), Form::Small(b)) => a.checked_mul(*b),
            _ => None,
        };
        match whole.filter(|whole| is_small(*whole)) {
            Some(whole) => Ok(Self::new(Form::Small(whole), precision)),
            None => Self::rounded(operation, &self.repr(), &other.repr(), precision),
        }
    }

    pub fn plus(&self, other: &Self) -> Outcome {
        self.operate(Operation::Add, other, self.widest(other))
    }

    pub fn minus(&self, other: &Self) -> Outcome {
        self.plus(&other.negated())
    }

    /// A product is as wide as it needs to be.
    pub fn times(&self, other: &Self) -> Outcome {
        let product = self.operate(Operation::Multiply, other, WRITTEN)?;
        let precision = self.widest(other).max(product.repr().digits());
        Ok(Self::new(product.form, precision))
    }

    pub fn over(&self, other: &Self) -> Outcome {
        self.operate(Operation::Divide, other, self.widest(other))
    }

    /// Each step is rounded to the dividend's precision.
    pub fn remainder(&self, other: &Self) -> Outcome {
        let precision = self.precision.into();
        match (&self.form, &other.form) {
            _ if other.is_zero() => return Ok(self.clone()),
            _ if self.is_infinite() || other.is_infinite() => return Err(Invalid),
            (Form::Small(a), Form::Small(b)) => {
                return Ok(Self::new(Form::Small(a % b), precision));
            }
            _ => {}
        }
        let times = self.with_whole(self.over(other)?.truncated())?;
        let taken = other.operate(Operation::Multiply, &times, precision)?;
        self.operate(Operation::Add, &taken.negated(), precision)
    }

    pub fn negated(&self) -> Self {
        let form = match &self.form {
            Form::Small(0) => Form::Special(-0.0),
            Form::Small(whole) => Form::Small(-whole),
            Form::Finite(repr) => {
                Form::Finite(Arc::new(Repr::new(-repr.significand(), repr.exponent())))
            }
            Form::Special(value) if *value == 0.0 => Form::Small(0),
            Form::Special(value) => Form::Special(-value),
        };
        Self::new(form, self.precision.into())
    }

    fn truncated(&self) -> IBig {
        self.repr().to_int().value()
    }

    fn with_whole(&self, whole: IBig) -> Outcome {
        let whole = Repr::new(whole, 0);
        Self::rounded(
            Operation::Multiply,
            &whole,
            &Repr::one(),
            self.precision.into(),
        )
    }

    /// The nearest whole number on the side of this sign.
    pub fn rounded_towards(&self, side: Sign) -> Outcome {
        if self.is_infinite() {
            return Ok(self.clone());
        }
        let goes_on = self.whole().is_none() && self.is_negative() == (side == Sign::Negative);
        self.with_whole(self.truncated() + side * IBig::from(u8::from(goes_on)))
    }

    pub fn whole(&self) -> Option<IBig> {
        (!self.is_infinite() && self.repr().exponent() >= 0).then(|| self.truncated())
    }

    pub fn int(&self) -> Option<i64> {
        match self.form {
            Form::Small(whole) => Some(whole),
            Form::Finite(_) | Form::Special(_) => self.whole()?.try_into().ok(),
        }
    }

    pub fn float(&self) -> f64 {
        match &self.form {
            Form::Small(whole) => *whole as f64,
            Form::Finite(repr) => repr.to_f64().value(),
            Form::Special(value) => *value,
        }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        match (&self.form, &other.form) {
            (Form::Small(a), Form::Small(b)) => a.cmp(b),
            _ if self.is_infinite() || other.is_infinite() => {
                self.likeness().total_cmp(&other.likeness())
            }
            _ => self.repr().cmp(&other.repr()),
        }
    }

    /// Fractions are equal if they print the same.
    pub fn equals(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    pub fn identity(&self) -> String {
        self.whole()
            .map_or_else(|| self.to_string(), |whole| whole.to_string())
    }

    fn magnitude(&self) -> (UBig, isize) {
        let (significand, exponent) = self.repr().into_parts();
        (significand.unsigned_abs(), exponent)
    }

    /// Every digit of the magnitude.
    pub fn exact_digits(&self) -> Decimal {
        let (significand, exponent) = self.magnitude();
        Decimal::exact(significand, exponent)
    }

    /// The fewest digits that tell the magnitude from its neighbours.
    pub fn shortest_digits(&self) -> Decimal {
        let (significand, exponent) = self.magnitude();
        Decimal::shortest(significand, exponent, self.precision.into())
    }

    pub fn sign(&self) -> &'static str {
        match (self.is_negative(), self.is_infinite()) {
            (true, _) => "-",
            (false, true) => "+",
            (false, false) => "",
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.form {
            Form::Small(whole) => write!(f, "{whole}"),
            _ if self.is_infinite() => write!(f, "{}Inf", self.sign()),
            _ => write!(f, "{}{}", self.sign(), self.shortest_digits().plain()),
        }
    }
}
