//! The decimal digits of a binary number, rounded and laid out as Terraform does.

use dashu_int::UBig;
use dashu_int::ops::BitTest;

/// `0.DIGITS` times ten to the power of `point`. The digits do not end in a zero.
#[derive(Default)]
pub struct Decimal {
    digits: Vec<u8>,
    point: isize,
}

impl Decimal {
    /// Of `significand` times two to the power of `exponent`.
    pub fn exact(significand: UBig, exponent: isize) -> Self {
        let whole = match usize::try_from(exponent) {
            Ok(shift) => significand << shift,
            Err(_) => significand * UBig::from(5u8).pow(exponent.unsigned_abs()),
        };
        let digits = whole.to_string().into_bytes();
        let length = digits.len();
        let point = length as isize + exponent.min(0);
        Self { digits, point }.cut(length)
    }

    /// Stops at the first digit that sets it apart from the midpoints to both neighbours at this precision.
    pub fn shortest(significand: UBig, exponent: isize, precision: usize) -> Self {
        if significand.is_zero() {
            return Self::default();
        }
        let shift = (precision + 1).saturating_sub(significand.bit_len());
        let (halves, exponent) = (significand << shift, exponent - shift as isize);
        let owns_midpoints = !halves.bit(1);
        let below = Self::exact(&halves - 1u8, exponent);
        let above = Self::exact(&halves + 1u8, exponent);
        let own = Self::exact(halves, exponent);
        for length in 1..=own.digits.len() {
            let [low, digit, high] = [&below, &own, &above].map(|it| it.at(length as isize - 1));
            let may_cut = low != digit || owns_midpoints && length == below.digits.len();
            let may_raise = digit != high
                && (owns_midpoints || digit + 1 < high || length < above.digits.len());
            match (may_cut, may_raise) {
                (true, true) => return own.rounded(length as isize),
                (true, false) => return own.cut(length),
                (false, true) => return own.raised(length),
                (false, false) => {}
            }
        }
        own
    }

    fn at(&self, index: isize) -> u8 {
        let digit = usize::try_from(index)
            .ok()
            .and_then(|at| self.digits.get(at));
        digit.copied().unwrap_or(b'0')
    }

    fn length(&self) -> isize {
        self.digits.len() as isize
    }

    fn cut(mut self, length: usize) -> Self {
        self.digits.truncate(length);
        while self.digits.pop_if(|last| *last == b'0').is_some() {}
        if self.digits.is_empty() {
            self.point = 0;
        }
        self
    }

    fn raised(mut self, length: usize) -> Self {
        self.digits.truncate(length);
        while self.digits.pop_if(|last| *last == b'9').is_some() {}
        match self.digits.last_mut() {
            Some(last) => *last += 1,
            None => {
                self.digits.push(b'1');
                self.point += 1;
            }
        }
        self
    }

    /// A tie goes to the even digit.
    fn rounded(self, length: isize) -> Self {
        if !(0..self.length()).contains(&length) {
            return self;
        }
        let is_tie = self.at(length) == b'5' && length + 1 == self.length();
        if self.at(length) >= b'5' && !(is_tie && self.at(length - 1).is_multiple_of(2)) {
            self.raised(length as usize)
        } else {
            self.cut(length as usize)
        }
    }

    fn laid_out(&self, point: isize, places: isize) -> String {
        let digits = |from, to| (from..to).map(|index| char::from(self.at(index)));
        let mut text = String::from_iter(digits((point - 1).min(0), point));
        if places > 0 {
            text.push('.');
            text.extend(digits(point, point + places));
        }
        text
    }

    pub fn plain(&self) -> String {
        self.laid_out(self.point, self.length() - self.point)
    }

    /// `%f`
    pub fn fixed(self, places: usize) -> String {
        let length = self.point + places as isize;
        let rounded = self.rounded(length);
        rounded.laid_out(rounded.point, places as isize)
    }

    /// `%e`
    pub fn scientific(self, places: usize) -> String {
        let rounded = self.rounded(1 + places as isize);
        let exponent = rounded.point - isize::from(!rounded.digits.is_empty());
        format!("{}e{exponent:+03}", rounded.laid_out(1, places as isize))
    }

    /// `%g`, to so many digits or with all of them.
    pub fn general(self, digits: Option<usize>) -> String {
        let (rounded, threshold) = match digits.map(|digits| digits.max(1) as isize) {
            Some(digits) => (self.rounded(digits), digits),
            None => (self, 6),
        };
        if rounded.point < -3 || rounded.point > threshold {
            let places = rounded.digits.len() - 1;
            return rounded.scientific(places);
        }
        rounded.plain()
    }
}
