//! Which resource an id or ARN belongs to. Several can have the same id, and at most one of them is the object.

use std::collections::HashMap;

use super::Resource;

/// For each id and ARN, the indexes of the resources that have it.
#[derive(Clone)]
pub(super) struct Owners(HashMap<String, Vec<usize>>);

impl Owners {
    pub fn new(resources: &[Resource]) -> Self {
        let mut by_id: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, resource) in resources.iter().enumerate() {
            for id in [resource.id(), resource.state()["arn"].text()] {
                if !id.is_empty() {
                    by_id.entry(id.to_owned()).or_default().push(index);
                }
            }
        }
        Self(by_id)
    }

    /// All that have the id, in the order of their addresses.
    pub fn claimants<'a>(
        &'a self,
        resources: &'a [Resource],
        id: &str,
    ) -> impl Iterator<Item = &'a Resource> + use<'a> {
        let indexes = self.0.get(id).into_iter().flatten();
        indexes.map(move |index| &resources[*index])
    }

    pub fn owner<'a>(&'a self, resources: &'a [Resource], id: &str) -> Option<&'a Resource> {
        self.claimants(resources, id)
            .filter(|resource| !borrows_its_id(resource))
            .reduce(|first, other| {
                if is_part_of(first, other) {
                    other
                } else {
                    first
                }
            })
    }
}

/// Whether it only sets something on another object, and goes by that object's id: `aws_ec2_instance_state` repeats
/// its `instance_id`, and `aws_s3_bucket_versioning` its `bucket`. What has an ARN is an object in its own right.
fn borrows_its_id(resource: &Resource) -> bool {
    let state = resource.state();
    if state["arn"].some_text().is_some() {
        return false;
    }
    let id = resource.id();
    state
        .entries()
        .iter()
        .any(|(name, value)| value.text() == id && !names_itself(resource.type_name(), name))
}

/// Whether the attribute is the object's own name, as `cluster_id` is for `aws_elasticache_cluster`.
fn names_itself(type_name: &str, attribute: &str) -> bool {
    let noun = ["_id", "_name", "_identifier"]
        .iter()
        .find_map(|ending| attribute.strip_suffix(ending))
        .unwrap_or(attribute);
    matches!(attribute, "id" | "name" | "identifier")
        || type_name.ends_with(&format!("_{noun}"))
        || (type_name, attribute) == ("aws_eip", "allocation_id")
}

/// A few parts borrow even the ARN. Their type extends the whole's, as `aws_sns_topic_policy` does.
fn is_part_of(part: &Resource, whole: &Resource) -> bool {
    let rest = part.type_name().strip_prefix(whole.type_name());
    rest.is_some_and(|rest| rest.starts_with('_'))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use driftscope_model::Address;
    use driftscope_testkit::json;

    use crate::Stack;
    use crate::hcl::Config;
    use crate::stack::StackInputs;
    use crate::state::Stored;

    fn stack(objects: &[(&str, &str)]) -> Stack {
        let mut inputs = StackInputs::default();
        for (address, attributes) in objects {
            inputs.state.objects.push(Stored {
                address: Address::parse(address).unwrap(),
                attributes: json(attributes),
                ..Stored::default()
            });
        }
        Stack::restore(inputs, Config::default(), &BTreeMap::new())
    }

    fn owner<'a>(stack: &'a Stack, id: &str) -> Option<&'a str> {
        stack.owner_of(id).map(|owner| owner.label.as_str())
    }

    const INSTANCE: (&str, &str) = ("aws_instance.web", r#"{"id": "i-1"}"#);
    const POWER: (&str, &str) = (
        "aws_ec2_instance_state.web",
        r#"{"id": "i-1", "instance_id": "i-1"}"#,
    );

    #[test]
    fn a_borrowed_id_belongs_to_the_object() {
        assert_eq!(owner(&stack(&[INSTANCE]), "i-1"), Some(INSTANCE.0));
        assert_eq!(owner(&stack(&[POWER, INSTANCE]), "i-1"), Some(INSTANCE.0));
        assert_eq!(owner(&stack(&[POWER]), "i-1"), None);
    }

    #[test]
    fn a_whole_outranks_its_parts_wherever_it_is_declared() {
        let topic = r#"{"id": "arn:aws:sns:::t", "arn": "arn:aws:sns:::t"}"#;
        let bucket = r#"{"id": "logs", "bucket": "logs"}"#;
        let stack = stack(&[
            ("aws_s3_bucket_versioning.a", bucket),
            ("module.m.aws_s3_bucket.a", bucket),
            ("aws_sns_topic_policy.a", topic),
            ("module.m.aws_sns_topic.a", topic),
        ]);
        assert_eq!(owner(&stack, "logs"), Some("module.m.aws_s3_bucket.a"));
        assert_eq!(
            owner(&stack, "arn:aws:sns:::t"),
            Some("module.m.aws_sns_topic.a")
        );
    }

    #[test]
    fn an_object_may_repeat_its_own_id() {
        for object in [
            ("aws_eip.a", r#"{"id": "x", "allocation_id": "x"}"#),
            (
                "aws_elasticache_cluster.a",
                r#"{"id": "x", "cluster_id": "x"}"#,
            ),
            (
                "aws_db_instance.a",
                r#"{"id": "x", "resource_id": "x", "arn": "arn:aws:rds:::db:a"}"#,
            ),
        ] {
            assert_eq!(owner(&stack(&[object]), "x"), Some(object.0));
        }
    }

    #[test]
    fn the_type_tells_namesakes_apart() {
        let stack = stack(&[
            ("aws_elasticache_cluster.a", r#"{"id": "pages"}"#),
            ("aws_elasticache_subnet_group.a", r#"{"id": "pages"}"#),
        ]);
        for type_name in ["aws_elasticache_cluster", "aws_elasticache_subnet_group"] {
            let owner = stack.owner_of_type(type_name, "pages").unwrap();
            assert_eq!(owner.type_name(), type_name);
        }
        assert!(stack.owner_of_type("aws_instance", "pages").is_none());
    }
}
