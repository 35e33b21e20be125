//! Decides whether a stack's own provider can be asked.

use driftscope_terraform::forecast::{Forecast, Launch, Package};
use driftscope_terraform::stack::Unmasked;

use super::code::Code;
use super::{Options, ProviderUse};
use crate::consultation::{Brief, Consultation};

impl Options {
    /// Leaves in the stack either an empty forecast, or the reason why there will be none. It starts nothing.
    pub(super) fn consultation(&self, code: &Code, stack: &mut Unmasked) -> Option<Consultation> {
        let mut absent = |why: &str| {
            stack.inputs.forecast = Some(Forecast::absent(why));
            None
        };
        let plugins = match &self.provider {
            ProviderUse::Allowed(plugins) => plugins.clone(),
            ProviderUse::Off => return absent("it has no reader, and --no-provider was given"),
        };
        let mut locked = Package::locked_in(&stack.config).into_iter();
        let Some(package) = locked.find(|package| package.folder(&code.disk.data).is_dir()) else {
            return absent(
                "it has no reader, and the AWS provider is not installed here; run `terraform init`, or give --plan",
            );
        };
        stack.inputs.forecast = Some(Forecast::default());
        Some(Consultation::new(Brief {
            plugins,
            package,
            launch: Launch {
                data: code.disk.data.clone(),
                directory: code.disk.root.clone(),
                variables: code.provider_variables.clone(),
            },
            stack: stack.clone(),
            disk: code.disk.clone(),
        }))
    }
}
