//! The least invasive routes: edits to the code that take a destroy out of the plan.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use driftscope_model::Address;
use driftscope_terraform::{Action, Resource};

use super::{Due, Migration};
use crate::fix::consent::Risk;
use crate::fix::step::Expected;
use crate::fix::{code, draft_remedy};
use crate::rules::{InMigration, RESTARTING, Remedy, source_of_unknown};

impl Migration<'_> {
    /// The object stays. `mended` are the attributes whose change the edit explains; any other change is left to consent.
    fn spare(&mut self, resource: &Resource, mended: &[&str]) {
        let Some(change) = self.context().change(resource) else {
            return;
        };
        let others: Vec<_> = change
            .changed_attributes()
            .filter(|name| {
                !(mended.contains(name) || *name == "tags_all" && mended.contains(&"tags"))
            })
            .collect();
        let is_other = |name: &&str| resource.sets(name) || change.action == Action::Update;
        let (routed, expected) = (
            !others.iter().any(is_other),
            Expected::updating(others.iter().chain(mended)),
        );
        let risks = self.restart(
            resource,
            &resource.address,
            others.iter().copied().filter(is_other),
        );
        self.due.insert(
            resource.address.to_string(),
            Due {
                expected,
                routed,
                risks,
                vacancy: None,
            },
        );
        self.handled.insert(resource.label.clone());
        if change.action.destroys() {
            self.count_spared(resource);
        }
    }

    /// An instance that an edit saves from replacement may still be stopped for its other changes.
    fn restart<'n>(
        &self,
        object: &Resource,
        address: &Address,
        mut updates: impl Iterator<Item = &'n str>,
    ) -> Vec<Risk> {
        let is_running = self.context().live(object)["instance_state"].text() == "running";
        (is_running && updates.any(|name| RESTARTING.contains(&name)))
            .then(|| Risk::Destroy(address.to_string()))
            .into_iter()
            .collect()
    }

    fn count_spared(&mut self, resource: &Resource) {
        if self.spared.insert(resource.label.clone()) {
            self.draft
                .steps
                .last_mut()
                .into_iter()
                .for_each(|step| step.spares += 1);
        }
    }

    /// What was replaced only for the unknown id of something that now stays, stays too.
    fn spare_followers(&mut self, kept: &mut BTreeSet<String>) {
        let stack = self.context().stack;
        while let Some(follower) = stack.resources.iter().find(|resource| {
            let is_kept = |name: &&str| {
                source_of_unknown(resource, name).is_some_and(|source| {
                    stack
                        .indexes_within(source)
                        .all(|index| kept.contains(&stack.resources[index].label))
                })
            };
            let forced = resource
                .change
                .as_ref()
                .map(|change| change.forced_by())
                .unwrap_or_default();
            !kept.contains(&resource.label)
                && !forced.is_empty()
                && forced.iter().all(|name| {
                    resource
                        .change
                        .as_ref()
                        .is_some_and(|change| change.after[*name].has_unknown())
                        && is_kept(name)
                })
        }) {
            self.spare(follower, &[]);
            kept.insert(follower.label.clone());
        }
    }

    /// `new` is where the plan has the object's description; `address` is where it ends up.
    fn moved(&mut self, old: &Resource, new: &Resource, address: &Address) {
        let (before, after) = (
            old.change.as_ref().map(|change| &change.before),
            new.change.as_ref().map(|change| &change.after),
        );
        let differs = |name: &&String| {
            before.zip(after).is_some_and(|(before, after)| {
                !after[name.as_str()].has_unknown()
                    && !after[name.as_str()].same(&before[name.as_str()])
            })
        };
        let updates: Vec<_> = new.arguments().entries().keys().filter(differs).collect();
        for resource in [old, new] {
            self.due.remove(&resource.label);
            self.handled.insert(resource.label.clone());
        }
        if self.context().action(old).destroys() {
            self.count_spared(old);
        }
        let risks = self.restart(old, address, updates.iter().map(|name| name.as_str()));
        self.due.insert(
            address.to_string(),
            Due {
                routed: updates.is_empty(),
                expected: Expected::updating(updates),
                risks,
                vacancy: None,
            },
        );
    }
}

/// Returns the addresses, old and new, of the objects that move.
pub(super) fn route(migration: &mut Migration) -> Result<Vec<String>> {
    let (context, stack) = (migration.context(), migration.context().stack);
    let resource_at = |address: &Address| {
        stack
            .resource(&address.to_string())
            .context("a moved resource is not in the plan")
    };
    let declared_moves = stack.resources.iter().filter_map(|resource| {
        Some([
            resource
                .change
                .as_ref()?
                .previous_address
                .as_ref()?
                .to_string(),
            resource.label.clone(),
        ])
    });
    let mut moves: BTreeSet<_> = declared_moves.flatten().collect();
    let mut kept = BTreeSet::new();
    for finding in migration.findings {
        let Some(resource) = stack
            .resource(&finding.address)
            .filter(|resource| context.action(resource).writes())
        else {
            continue;
        };
        let takes_an_edit = matches!(
            finding.rule.in_migration,
            InMigration::NeedsEdit | InMigration::TakesEdit
        );
        let Some(remedy) = finding
            .remedies
            .first()
            .filter(|_| takes_an_edit && !migration.handled.contains(&finding.address))
        else {
            continue;
        };
        let no_route = || {
            format!(
                "there is no safe route for {} [{}], so nothing was changed",
                finding.address, finding.rule.code
            )
        };
        match remedy {
            Remedy::Move(pairs) => {
                code::moved::blocks(&mut migration.draft, pairs).with_context(no_route)?;
                for (from, to) in pairs {
                    migration.moved(resource_at(from)?, resource_at(to)?, to);
                    moves.extend([from.to_string(), to.to_string()]);
                    kept.insert(to.to_string());
                }
            }
            Remedy::Reindex(shifted) => {
                let all =
                    code::moved::reindex(&mut migration.draft, shifted).with_context(no_route)?;
                let siblings: Vec<_> = stack
                    .indexes_within(&resource.address.without_key())
                    .map(|index| &stack.resources[index])
                    .collect();
                for (from, to) in &all {
                    migration.moved(
                        resource_at(from)?,
                        resource_at(&Address {
                            key: to.key.clone(),
                            ..from.clone()
                        })?,
                        to,
                    );
                    moves.extend([from.to_string(), to.to_string()]);
                }
                // What was taken out of the list is destroyed under its old address, and what was put in is created under the new.
                for sibling in siblings {
                    let renamed = Address {
                        name: all[0].1.name.clone(),
                        ..sibling.address.clone()
                    };
                    if sibling.stored.is_some()
                        && all.iter().all(|(from, _)| *from != sibling.address)
                    {
                        let expected = Expected {
                            destroys: true,
                            ..Expected::default()
                        };
                        migration.due.insert(
                            sibling.label.clone(),
                            Due {
                                expected,
                                routed: true,
                                risks: vec![Risk::Destroy(sibling.label.clone())],
                                vacancy: None,
                            },
                        );
                        migration.handled.remove(&sibling.label);
                    }
                    if sibling.declared.is_some() && all.iter().all(|(_, to)| *to != renamed) {
                        migration.due.insert(
                            renamed.to_string(),
                            Due {
                                expected: Expected {
                                    creates: true,
                                    ..Expected::default()
                                },
                                ..Due::default()
                            },
                        );
                    }
                }
                migration.renamed.insert(resource.address.without_key());
            }
            Remedy::ImportRules => {
                for rule in code::import::rules(&mut migration.draft).with_context(no_route)? {
                    if rule.stored.is_some() {
                        migration.count_spared(rule);
                    }
                    // An import leaves out the ports that stand for "all", so code that spells them out is an update.
                    let wanted = rule.wanted();
                    let is_all = |port: &&str| {
                        [*port, "ip_protocol"]
                            .iter()
                            .any(|name| wanted[*name].int() == Some(-1))
                    };
                    let updates = ["tags", "description"]
                        .into_iter()
                        .chain(["from_port", "to_port"].into_iter().filter(is_all));
                    *migration.route(rule) = Due {
                        expected: Expected::updating(updates.filter(|_| rule.stored.is_none())),
                        routed: true,
                        ..Due::default()
                    };
                }
            }
            remedy => {
                draft_remedy(&mut migration.draft, finding, remedy).with_context(no_route)?;
                let forced = context
                    .change(resource)
                    .map(|change| change.forced_by())
                    .unwrap_or_default();
                let mut mended: Vec<_> = finding.explains.iter().map(String::as_str).collect();
                mended.extend((*remedy == Remedy::UseGroupIds).then_some("vpc_security_group_ids"));
                if *remedy == Remedy::TryToLookup || forced.iter().all(|name| mended.contains(name))
                {
                    migration.spare(resource, &mended);
                    kept.insert(resource.label.clone());
                }
            }
        }
        migration.spare_followers(&mut kept);
    }
    Ok(moves.into_iter().collect())
}
