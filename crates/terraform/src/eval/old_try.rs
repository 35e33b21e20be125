//! Before Terraform 1.6, `try()` gave up on an expression that names a value with any unknown part.

use super::{Evaluator, Frame, Reading, Trail};
use crate::hcl::{Accessor, Expr, Form};

/// The reference as far as it can be followed without evaluating anything.
fn static_part(reference: &Expr) -> Option<(&str, Expr)> {
    let Form::Traversal(root, steps) = &reference.form else {
        return None;
    };
    let Form::Name(name) = &root.form else {
        return None;
    };
    let is_static = |step: &&Accessor| match step {
        Accessor::Field(_) => true,
        Accessor::Index(key) => key.literal().is_some(),
        Accessor::Splat | Accessor::FieldSplat => false,
    };
    let steps = steps.iter().take_while(is_static).cloned().collect();
    let part = Expr {
        form: Form::Traversal(root.clone(), steps),
        span: reference.span.clone(),
    };
    Some((name, part))
}

impl Evaluator<'_> {
    pub(super) fn old_try_gives_up(
        &mut self,
        choice: &Expr,
        frame: &Frame,
        trail: &mut Trail,
    ) -> bool {
        if !matches!(self.inputs.reading, Reading::BeforeVersion1_6) {
            return false;
        }
        let parts = choice.descendants();
        let mut iterators = Vec::new();
        for part in &parts {
            if let Form::For(each) = &part.form {
                iterators.extend(
                    each.key_name
                        .iter()
                        .chain([&each.value_name])
                        .map(String::as_str),
                );
            }
        }
        let mut references = parts.iter().filter_map(|part| static_part(part));
        references.any(|(root, reference)| {
            !iterators.contains(&root)
                && (self.evaluate(&reference, frame, trail))
                    .is_ok_and(|value| !value.is_wholly_known())
        })
    }
}
