use driftscope_model::Address;
use driftscope_terraform::graph::dependencies;

use super::open;

/// These scenarios' code is as it was applied, so their state has Terraform's own answer.
#[test]
fn dependencies_are_those_that_terraform_recorded() {
    for scenario in ["clean", "every-type", "idioms"] {
        let estate = open(scenario);
        let stack = &estate.stacks[0];
        for resource in &stack.resources {
            let recorded = &resource.stored.as_ref().unwrap().dependencies;
            let managed = recorded
                .iter()
                .filter(|block| Address::parse(block).is_some_and(|address| !address.is_data));
            assert_eq!(
                dependencies(&stack.config, [&resource.address]),
                managed.cloned().collect(),
                "{}",
                resource.label
            );
        }
    }
}
