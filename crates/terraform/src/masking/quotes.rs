//! An unknown value quotes its expression, and must quote no more of it than masking has left.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use driftscope_model::{Value, address};

use super::pieces::{self, PieceKind};
use crate::hcl::Sources;

pub struct Quotable {
    /// The masked text without its comments, spaced as an unknown quotes it.
    words: String,
    judged: RefCell<HashMap<Arc<str>, bool>>,
}

impl Quotable {
    pub fn of(masked: &Sources) -> Self {
        let mut words = String::new();
        for (file, source) in masked {
            let all = pieces::of(file, source);
            let comments = all.iter().filter(|piece| piece.kind == PieceKind::Comment);
            for word in pieces::hide(source, comments).split_whitespace() {
                words.extend([word, " "]);
            }
        }
        Self {
            words,
            judged: RefCell::default(),
        }
    }

    /// Ends each quote that the masked text does not have before its first literal or comment.
    pub fn cut(&self, value: &Value) -> Value {
        value.map_leaves(&|_, leaf| {
            let Value::Unknown(text) = leaf else {
                return None;
            };
            let first = pieces::of("", text).first()?.span.start;
            let is_reference = !text.contains([' ', '(']) && address::steps(text).is_some();
            let is_left = is_reference
                || text.starts_with("dynamic \"")
                || *(self.judged.borrow_mut().entry(text.clone()))
                    .or_insert_with(|| self.words.contains(&**text));
            (!is_left).then(|| Value::unknown(&format!("{}…", &text[..first])))
        })
    }
}
