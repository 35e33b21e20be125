//! Expressions that refer to nothing, as in a `.tfvars` file or a `backend` block.

use std::collections::BTreeSet;

use driftscope_model::{Map, Secrets, Value};

use super::budget::{Budget, Limit};
use super::{Evaluator, Frame, Inputs, Reading, Trail, World};
use crate::hcl::{Body, Config, Expr, Sources};

/// Evaluates any number of them within one budget.
#[derive(Default)]
pub struct Constants(Budget);

impl Constants {
    pub fn value(&mut self, expression: &Expr) -> Value {
        let world = World::new();
        let inputs = Inputs {
            config: &Config::default(),
            files: &Sources::new(),
            variables: &Map::new(),
            workspace: "",
            reading: Reading::Clear(&Secrets::default()),
        };
        let mut evaluator = Evaluator::new(inputs, &world);
        std::mem::swap(&mut evaluator.budget, &mut self.0);
        let outcome = evaluator.evaluate(expression, &Frame::of(0, "".into()), &mut Trail::new());
        self.0 = evaluator.budget;
        let paid = outcome.and_then(|value| {
            let size = self.0.weigh([&value])?;
            self.0.declare(size).map(|()| value)
        });
        paid.unwrap_or_else(|_| super::Datum::unknown(""))
            .export_bare()
    }

    /// The limits that left something unknown.
    pub fn passed(self) -> BTreeSet<Limit> {
        self.0.passed
    }

    fn settings(&mut self, body: &Body) -> Value {
        let mut settings = Map::new();
        for attribute in &body.attributes {
            settings.insert(attribute.name.clone(), self.value(&attribute.value));
        }
        for block in &body.blocks {
            settings.insert(block.kind.clone(), self.settings(&block.body));
        }
        settings.into()
    }
}

pub fn constant(expression: &Expr) -> Value {
    Constants::default().value(expression)
}

/// A block's literal settings.
pub fn constants(body: &Body) -> Value {
    Constants::default().settings(body)
}
