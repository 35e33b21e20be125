//! A stack with its secrets in clear, as the provider needs it.

use std::collections::BTreeMap;

use driftscope_model::{Secrets, Value, text};

use super::{Resource, StackInputs, join};
use crate::Environment;
use crate::eval::{Declared, Evaluator, Inputs, Reading};
use crate::hcl::{Config, Files};
use crate::provider::AmbientTags;
use crate::variables::{Given, Variables};

#[derive(Clone)]
pub struct Unmasked {
    pub inputs: StackInputs,
    pub config: Config,
}

/// What the code says, against the objects as they are known so far.
pub(crate) struct Clear {
    pub resources: Vec<Resource>,
    pub lookups: Vec<Declared>,
    /// The settings of each provider block, by its key.
    pub providers: BTreeMap<String, Value>,
}

impl Unmasked {
    /// Loads the variables.
    pub fn new(
        mut inputs: StackInputs,
        files: &dyn Files,
        environment: &Environment,
        mut config: Config,
        given: &[Given],
    ) -> anyhow::Result<Self> {
        inputs.ambient_tags = AmbientTags::of(environment);
        inputs.check_plan();
        inputs.variables = Variables::load(
            &mut config,
            files,
            environment,
            given,
            inputs.plan.as_ref().map(|plan| &plan.variables),
        )?;
        Ok(Self { inputs, config })
    }

    pub(crate) fn evaluate(&self, files: &dyn Files) -> Clear {
        let Self { inputs, config } = self;
        let none = Secrets::default();
        let version = text::version(&inputs.state.terraform_version);
        let reading = if !version.is_empty() && version < vec![1, 6] {
            Reading::BeforeVersion1_6
        } else {
            Reading::Clear(&none)
        };
        let (evaluation, moves) = inputs.evaluate(config, files, reading);
        let mut lookups = Vec::new();
        let has_lookups =
            (config.modules().into_iter()).any(|it| it.blocks_of("data").next().is_some());
        if has_lookups && inputs.plan.is_none() {
            let given = Inputs {
                config,
                files,
                variables: &inputs.variables.values,
                workspace: &inputs.workspace,
                reading,
            };
            lookups = Evaluator::new(given, &inputs.world(&moves)).lookups();
        }
        Clear {
            providers: evaluation.providers.clone(),
            resources: join::resources(inputs, config, evaluation, &moves),
            lookups,
        }
    }
}
