//! The arguments of data sources, which only the provider has a use for.

use super::{Declared, Evaluation, Evaluator};

impl Evaluator<'_> {
    /// Every instance of every data source, in every module.
    pub fn lookups(&mut self) -> Vec<Declared> {
        let mut found = Evaluation::default();
        let mut pending = vec![0];
        while let Some(scope) = pending.pop() {
            let module = self.scopes[scope].module.clone();
            for data in module.blocks_of("data") {
                self.declare(scope, data, &mut found);
            }
            for call in module.blocks_of("module") {
                if let Some(instances) = self.module_instances(scope, call.label(0)) {
                    pending.extend(instances.values());
                }
            }
        }
        found.resources
    }
}
