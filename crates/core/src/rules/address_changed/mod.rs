mod description;
mod pairing;

use driftscope_model::Address;
use driftscope_model::text::listed;
use driftscope_terraform::Resource;
pub use pairing::Rename;
pub(super) use pairing::detect;

use self::pairing::Succession;
use super::chain::noun;
use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};

pub const RULE: Rule = Rule {
    code: "address-changed",
    title: "Only the address changed, and the apply destroys the object",
    explanation: "Terraform knows an object by its address. After a rename, a move into a module, a switch from `count` to `for_each`, or \
        the removal of a list item that shifts later indexes, it destroys the object and creates the same one again. The same happens \
        when rules move to the `aws_vpc_security_group_*_rule` types, which `moved` cannot cover.",
    silent: "A `moved` block or an import covers it, or the new resource differs in something that cannot change in place.",
    advice: "Add a `moved` block.",
    in_migration: InMigration::NeedsEdit,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[
        Case {
            on: Types::Any,
            check: |context, resource| Ok(Vec::from_iter(renamed(context, resource))),
        },
        Case {
            on: Types::Any,
            check: |context, resource| Ok(Vec::from_iter(shifted(context, resource))),
        },
        Case {
            on: Types::Any,
            check: |context, resource| Ok(Vec::from_iter(ambiguous(context, resource))),
        },
        Case {
            on: Types::Only(&["aws_security_group_rule"]),
            check: |context, resource| Ok(Vec::from_iter(retyped(context, resource))),
        },
    ],
};

/// How many look-alikes a summary names.
const MOST_NAMED: usize = 6;

fn renamed(context: &Context, old: &Resource) -> Option<Finding> {
    let new = only_successor(context, old)?;
    if new.stored.is_some() {
        return None;
    }
    let finding = recreated(context, old, &new.label).remedy(Remedy::Move(vec![(
        old.address.clone(),
        new.address.clone(),
    )]));
    Some(Finding {
        place: context.stack.place_of(new, ""),
        ..finding
    })
}

fn shifted(context: &Context, old: &Resource) -> Option<Finding> {
    let new = only_successor(context, old).filter(|new| new.stored.is_some())?;
    let finding = recreated(context, old, &new.label)
        .why("`count` knows objects by position, and an earlier item was removed or added.")
        .advice("Key the resource with `for_each`, or rename it, and add `moved` blocks.")
        .remedy(Remedy::Reindex(moves_of_block(context, old)));
    Some(Finding {
        place: context.stack.place_of(new, ""),
        ..finding
    })
}

fn ambiguous(context: &Context, old: &Resource) -> Option<Finding> {
    let Rename {
        to,
        succession: Succession::Ambiguous,
        ..
    } = rename_of(context, old)?
    else {
        return None;
    };
    let alternatives = if to.len() > MOST_NAMED {
        let (named, rest) = to.split_at(MOST_NAMED - 1);
        format!("{} or one of {} more", named.join(" or "), rest.len())
    } else {
        to.join(" or ")
    };
    let why = "Several resources look alike, so which became which is for you to say.";
    Some(recreated(context, old, &alternatives).why(why))
}

fn retyped(context: &Context, old: &Resource) -> Option<Finding> {
    let Succession::Retyped(new) = &rename_of(context, old)?.succession else {
        return None;
    };
    let summary = format!(
        "the apply revokes this rule and creates it again as {}",
        listed(new)
    );
    let finding = context
        .finding(&RULE, old, "", Severity::Error, summary)
        .why("The type changed, which `moved` cannot cover.")
        .advice("Forget the old resource with a `removed` block, and import each rule.")
        .explains("")
        .remedy(Remedy::ImportRules);
    Some(finding)
}

fn recreated(context: &Context, old: &Resource, new: &str) -> Finding {
    let summary = format!(
        "the apply destroys this {} and creates the same one as {new}",
        noun(old)
    );
    context
        .finding(&RULE, old, "", Severity::Error, summary)
        .explains("")
}

fn rename_of<'c>(context: &'c Context, old: &Resource) -> Option<&'c Rename> {
    if !context.action(old).destroys() {
        return None;
    }
    let renames = context.moves();
    let position = context.stack.index_of(old);
    let found = renames.binary_search_by_key(&position, |rename| rename.position);
    Some(&renames[found.ok()?])
}

fn only_successor<'a>(context: &Context<'a>, old: &Resource) -> Option<&'a Resource> {
    let Rename {
        to,
        succession: Succession::Certain,
        ..
    } = rename_of(context, old)?
    else {
        return None;
    };
    context.stack.resource(&to[0])
}

impl<'a> Context<'a> {
    /// The objects that are destroyed and created again, each with the one resource that describes it.
    pub fn successions(&self) -> impl Iterator<Item = (&'a Resource, &'a Resource)> {
        let resources = &self.stack.resources;
        self.moves().iter().filter_map(move |rename| {
            let old = &resources[rename.position];
            Some((old, only_successor(self, old)?))
        })
    }
}

/// Where each instance of the resource's block goes.
fn moves_of_block(context: &Context, resource: &Resource) -> Vec<(Address, Address)> {
    let stack = context.stack;
    let move_of = |index: usize| {
        let old = &stack.resources[index];
        let new = stack.resource(rename_of(context, old)?.to.first()?)?;
        Some((old.address.clone(), new.address.clone()))
    };
    let block = resource.address.without_key();
    let mut moves: Vec<_> = stack.indexes_within(&block).filter_map(move_of).collect();
    moves.sort();
    moves
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use driftscope_terraform::Action;
    use driftscope_terraform::state::Stored;
    use serde_json::json;

    use super::*;
    use crate::kit::{Scenario, value};

    fn address(text: &str) -> Address {
        Address::parse(text).unwrap()
    }

    fn pair(from: &str, to: &str) -> (Address, Address) {
        (address(from), address(to))
    }

    fn findings(scenario: &Scenario) -> Vec<Finding> {
        let mut findings = scenario.analysis().findings;
        findings.retain(|finding| finding.rule.code == RULE.code);
        findings
    }

    fn renamed_subnet() -> Scenario {
        Scenario::new(r#"resource "aws_subnet" "old" { cidr_block = "10.0.0.0/24" }"#)
            .applied("aws_subnet.old", json!({ "id": "subnet-1" }))
            .edit("old", "new")
    }

    #[test]
    fn a_rename_needs_a_moved_block() {
        let finding = renamed_subnet().fires(&RULE, "aws_subnet.old");
        assert_eq!(finding.severity, Severity::Error);
        assert_eq!(
            finding.remedies,
            [Remedy::Move(vec![pair("aws_subnet.old", "aws_subnet.new")])]
        );
    }

    #[test]
    fn a_rename_with_a_moved_block_is_silent() {
        renamed_subnet()
            .file(
                "moved.tf",
                "moved {\nfrom = aws_subnet.old\nto = aws_subnet.new\n}",
            )
            .is_silent(&RULE);
    }

    #[test]
    fn another_range_is_another_subnet() {
        renamed_subnet()
            .edit("10.0.0.0", "10.0.1.0")
            .is_silent(&RULE);
    }

    #[test]
    fn an_unknown_id_is_followed_through_its_own_move() {
        let code = r#"
            resource "aws_vpc" "old" { cidr_block = "10.0.0.0/16" }
            resource "aws_subnet" "old" { vpc_id = aws_vpc.old.id }"#;
        let scenario = Scenario::new(code)
            .applied("aws_vpc.old", json!({ "id": "vpc-1" }))
            .applied("aws_subnet.old", json!({ "id": "subnet-1" }))
            .edit("old", "new");
        assert_eq!(findings(&scenario).len(), 2);
        assert_eq!(findings(&scenario.edit("/16", "/20")).len(), 0);
    }

    fn counted_subnets() -> Scenario {
        let code = r#"
            locals { ranges = ["10.0.0.0/24", "10.0.1.0/24"] }
            resource "aws_subnet" "a" {
              count      = length(local.ranges)
              cidr_block = local.ranges[count.index]
            }"#;
        Scenario::new(code)
            .applied("aws_subnet.a[0]", json!({ "id": "subnet-0" }))
            .applied("aws_subnet.a[1]", json!({ "id": "subnet-1" }))
    }

    #[test]
    fn removing_the_first_item_shifts_the_rest() {
        let finding = counted_subnets()
            .edit(r#""10.0.0.0/24", "#, "")
            .fires(&RULE, "aws_subnet.a[1]");
        assert_eq!(finding.severity, Severity::Error);
        assert_eq!(
            finding.remedies,
            [Remedy::Reindex(vec![pair(
                "aws_subnet.a[1]",
                "aws_subnet.a[0]"
            )])]
        );
    }

    #[test]
    fn removing_the_last_item_shifts_nothing() {
        counted_subnets()
            .edit(r#", "10.0.1.0/24""#, "")
            .is_silent(&RULE);
    }

    /// One instance, renamed and counted.
    fn one_instance_becomes(count: usize, more: &str) -> Scenario {
        Scenario::new(r#"resource "aws_instance" "old" { ami = "ami-1" }"#)
            .applied(
                "aws_instance.old",
                json!({ "id": "i-1", "tags": { "Name": "web-1" } }),
            )
            .edit(
                r#""old" { ami = "ami-1" "#,
                &format!("\"new\" {{\ncount = {count}\nami = \"ami-1\"\n{more}\n"),
            )
    }

    #[test]
    fn look_alikes_get_no_edit() {
        let finding = one_instance_becomes(2, "").fires(&RULE, "aws_instance.old");
        assert_eq!(finding.severity, Severity::Error);
        assert!(
            finding
                .summary
                .ends_with("as aws_instance.new[0] or aws_instance.new[1]")
        );
        assert_eq!(finding.remedies, []);
    }

    #[test]
    fn a_long_list_of_look_alikes_is_cut_short() {
        let finding = one_instance_becomes(20, "").fires(&RULE, "aws_instance.old");
        assert!(
            finding
                .summary
                .ends_with("aws_instance.new[4] or one of 15 more")
        );
    }

    #[test]
    fn tags_tell_look_alikes_apart() {
        let tags = r#"tags = { Name = "web-${count.index}" }"#;
        let finding = one_instance_becomes(2, tags).fires(&RULE, "aws_instance.old");
        assert_eq!(
            finding.remedies,
            [Remedy::Move(vec![pair(
                "aws_instance.old",
                "aws_instance.new[1]"
            )])]
        );
    }

    fn retyped_rule(port: u16) -> Scenario {
        let code = format!(
            r#"resource "aws_vpc_security_group_ingress_rule" "ssh" {{
              security_group_id = "sg-1"
              ip_protocol       = "tcp"
              from_port         = {port}
              to_port           = {port}
              cidr_ipv4         = "10.0.0.0/8"
            }}"#
        );
        let old = json!({
            "id": "sgrule-1", "type": "ingress", "security_group_id": "sg-1",
            "protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_blocks": ["10.0.0.0/8"],
        });
        Scenario::new(&code)
            .stored("aws_security_group_rule.ssh", old)
            .planned("aws_security_group_rule.ssh", Action::Delete)
            .planned("aws_vpc_security_group_ingress_rule.ssh", Action::Create)
    }

    #[test]
    fn a_rule_of_a_new_type_is_imported() {
        let finding = retyped_rule(22).fires(&RULE, "aws_security_group_rule.ssh");
        assert_eq!(finding.severity, Severity::Error);
        assert!(
            finding
                .summary
                .ends_with("again as aws_vpc_security_group_ingress_rule.ssh")
        );
        assert_eq!(finding.remedies, [Remedy::ImportRules]);
    }

    #[test]
    fn a_different_rule_of_a_new_type_is_silent() {
        retyped_rule(2222).is_silent(&RULE);
    }

    #[test]
    fn six_hundred_moves_are_all_paired() {
        let code = r#"resource "aws_subnet" "new" {
          count      = 600
          cidr_block = "10.${floor(count.index / 256)}.${count.index % 256}.0/24"
        }"#;
        let mut scenario = Scenario::new(code);
        for index in 0..600 {
            let range = format!("10.{}.{}.0/24", index / 256, index % 256);
            let subnet = json!({ "id": format!("subnet-{index}"), "cidr_block": range });
            let stored = Stored {
                address: address(&format!("aws_subnet.old[{index}]")),
                attributes: value(subnet.clone()),
                ..Stored::default()
            };
            scenario = scenario
                .aws(Kind::Subnet, subnet)
                .with(|inputs| inputs.state.objects.push(stored));
        }
        let findings = findings(&scenario);
        assert_eq!(findings.len(), 600);
        for finding in findings {
            let moved = pair(&finding.address, &finding.address.replace("old", "new"));
            assert_eq!(finding.remedies, [Remedy::Move(vec![moved])]);
        }
    }
}
