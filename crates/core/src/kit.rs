//! A test's stack and account, from a few lines of HCL and a few facts about AWS.
//!
//! The account is closed: what a test does not put there does not exist. `CONTRIBUTING.md` has an example.

mod provider;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driftscope_model::inventory::{Answer, Misses};
use driftscope_model::{Address, By, Direction, GroupRule, Inventory, Kind, Peer, Value, object};
use driftscope_terraform::hcl::{Config, Sources};
use driftscope_terraform::stack::{StackInputs, Unmasked};
use driftscope_terraform::state::Stored;
use driftscope_terraform::{Action, Environment, PlannedChange, Stack};
use serde_json::Value as Json;

use self::provider::FakeProvider;
pub use self::provider::Seen;
use crate::ignore::Ignores;
use crate::rules::{Context, Finding, Rule};
use crate::{Analysis, Estate, ReadOptions, analysis, resources};

pub const ACCOUNT: &str = "123456789012";

#[derive(Clone, Default)]
pub struct Scenario {
    sources: Sources,
    inputs: StackInputs,
    live: BTreeMap<Kind, BTreeMap<String, Value>>,
    denied: BTreeSet<Kind>,
    provider: Option<FakeProvider>,
    others: Vec<Scenario>,
}

pub fn value(json: Json) -> Value {
    serde_json::from_value(json).unwrap()
}

fn merged(mut base: Value, over: &Value) -> Value {
    base.entries_mut().extend(over.entries().clone());
    base
}

impl Scenario {
    pub fn new(hcl: &str) -> Self {
        let inputs = StackInputs {
            name: "test".to_owned(),
            workspace: "default".to_owned(),
            ..StackInputs::default()
        };
        Self {
            inputs,
            ..Self::default()
        }
        .file("main.tf", hcl)
    }

    pub fn file(mut self, name: &str, text: &str) -> Self {
        self.sources.insert(name.to_owned(), text.into());
        self
    }

    /// Locks the AWS provider at this version.
    pub fn provider(self, version: &str) -> Self {
        let lock = format!(
            r#"provider "registry.terraform.io/hashicorp/aws" {{ version = "{version}" }}"#
        );
        self.file(".terraform.lock.hcl", &lock)
    }

    /// Changes `main.tf`, as someone might after the last apply.
    #[track_caller]
    pub fn edit(self, old: &str, new: &str) -> Self {
        let text = self.sources["main.tf"].clone();
        assert!(text.contains(old), "main.tf has no {old}");
        self.file("main.tf", &text.replace(old, new))
    }

    /// Puts a resource in state, with its arguments as they evaluate now and these attributes over them.
    pub fn stored(mut self, address: &str, attributes: Json) -> Self {
        let mut known = self.arguments(address);
        known
            .entries_mut()
            .retain(|_, argument| !argument.has_unknown());
        let attributes = merged(known, &value(attributes));
        let address = Address::parse(address).unwrap();
        self.inputs.state.objects.push(Stored {
            address,
            attributes,
            ..Stored::default()
        });
        self
    }

    /// Like [`stored`](Self::stored), and AWS has the same under its id.
    pub fn applied(self, address: &str, attributes: Json) -> Self {
        let mut this = self.stored(address, attributes);
        let Stored {
            address,
            attributes,
            ..
        } = this.inputs.state.objects.last().unwrap().clone();
        let kind = resources::type_named(&address.type_name)
            .expect("a type with a reader")
            .kind;
        this.live
            .entry(kind)
            .or_default()
            .insert(attributes["id"].to_string(), attributes);
        this
    }

    /// Adds an object to AWS, or sets these attributes of the one with its id.
    pub fn aws(mut self, kind: Kind, attributes: Json) -> Self {
        let attributes = value(attributes);
        let object = self
            .live
            .entry(kind)
            .or_default()
            .entry(attributes["id"].to_string())
            .or_default();
        *object = merged(object.clone(), &attributes);
        self
    }

    /// For the kinds that are kept under a parent, such as a group's rules.
    pub fn aws_at(mut self, kind: Kind, key: &str, content: Json) -> Self {
        self.live
            .entry(kind)
            .or_default()
            .insert(key.to_owned(), value(content));
        self
    }

    /// Gives a group in AWS a rule that lets another group, or a range, in on this TCP port.
    pub fn admits(mut self, group: &str, port: i64, source: &str) -> Self {
        let peer = if source.starts_with("sg-") {
            Peer::group(source)
        } else {
            Peer::range(source)
        };
        let rule = GroupRule::new(
            group,
            Direction::Ingress,
            "tcp",
            (Some(port), Some(port)),
            peer,
        );
        let rules = self
            .live
            .entry(Kind::Rules)
            .or_default()
            .entry(group.to_owned())
            .or_default();
        let mut all = rules.items().to_vec();
        all.push(rule.to_live(&format!("sgr-{group}-{}", all.len()), ""));
        *rules = all.into();
        self
    }

    pub fn deleted(mut self, kind: Kind, id: &str) -> Self {
        self.live.entry(kind).or_default().remove(id);
        self
    }

    pub fn denied(mut self, kind: Kind) -> Self {
        self.denied.insert(kind);
        self
    }

    /// Has the kit's provider asked. It finds what state has, until it is told otherwise.
    pub fn with_provider(mut self) -> Self {
        self.provider.get_or_insert_default();
        self
    }

    /// `key` is an object's id, or the type of a data source.
    pub fn provider_sees(mut self, key: &str, seen: Seen) -> Self {
        let provider = self.provider.get_or_insert_default();
        provider.seen.insert(key.to_owned(), seen);
        self
    }

    /// A second stack in the same account.
    pub fn beside(mut self, mut other: Self) -> Self {
        other.inputs.name = format!("other{}", self.others.len());
        self.others.push(other);
        self
    }

    /// Adds a change to the plan, from state to the arguments. Plan what is referred to first, so that its id is unknown.
    pub fn planned(self, address: &str, action: Action) -> Self {
        self.planned_with(address, action, |_| {})
    }

    /// A replacement that this argument forces.
    pub fn replaced(self, address: &str, argument: &str) -> Self {
        self.planned_with(address, Action::DeleteThenCreate, |change| {
            change.replace_paths = vec![vec![argument.to_owned()]]
        })
    }

    pub fn planned_with(
        mut self,
        address: &str,
        action: Action,
        adjust: impl FnOnce(&mut PlannedChange),
    ) -> Self {
        let arguments = self
            .arguments(address)
            .map_leaves(&|_, leaf| leaf.is_unknown().then(|| Value::unknown("")));
        let address = Address::parse(address).unwrap();
        let stored = self
            .inputs
            .state
            .objects
            .iter()
            .find(|object| object.address == address);
        let before = stored
            .map(|object| object.attributes.clone())
            .unwrap_or_default();
        let after = match action {
            Action::Delete | Action::Forget => Value::Null,
            Action::NoOp | Action::Read => before.clone(),
            Action::Update => merged(before.clone(), &arguments),
            Action::Create | Action::DeleteThenCreate | Action::CreateThenDelete => merged(
                object! { "id" => Value::unknown(""), "arn" => Value::unknown("") },
                &arguments,
            ),
        };
        let mut change = PlannedChange {
            address,
            action,
            before,
            after,
            ..PlannedChange::default()
        };
        adjust(&mut change);
        self.inputs
            .plan
            .get_or_insert_default()
            .changes
            .push(change);
        self
    }

    /// For what the other methods do not reach, such as outputs, versions and taints.
    pub fn with(mut self, adjust: impl FnOnce(&mut StackInputs)) -> Self {
        adjust(&mut self.inputs);
        self
    }

    fn arguments(&self, address: &str) -> Value {
        let stack = Stack::restore(
            self.inputs.clone(),
            Config::load(&self.sources),
            &BTreeMap::new(),
        );
        stack
            .resource(address)
            .map(|resource| resource.arguments().clone())
            .unwrap_or_default()
    }

    fn stack(&self, doubts: &[String]) -> Stack {
        let config = Config::load(&self.sources);
        assert_eq!(config.problems, [""; 0]);
        let (inputs, environment) = (self.inputs.clone(), Environment::default());
        let mut stack = Unmasked::new(inputs, &self.sources, &environment, config, &[]).unwrap();
        if let Some(provider) = &self.provider {
            stack = provider.consulted(stack, &self.sources, doubts);
        }
        Stack::mask(stack, &self.sources, resources::knows_secrets_of)
    }

    pub fn estate(&self) -> Estate {
        let stacks: Vec<_> = [self]
            .into_iter()
            .chain(&self.others)
            .map(|scenario| scenario.stack(&[]))
            .collect();
        let ignores = vec![Ignores::default(); stacks.len()];
        let read_at = "2026-01-01T00:00:00Z".parse().unwrap();
        let inventory = Inventory::default();
        Estate {
            stacks: Arc::new(stacks),
            ignores,
            broken: Vec::new(),
            passed_over: Vec::new(),
            inventory,
            read_at,
            snapshot: None,
        }
    }

    fn answer(&self, kind: Kind) -> Result<Vec<(String, Value)>, String> {
        if self.denied.contains(&kind) {
            return Err("access denied".to_owned());
        }
        let mut found = self.live.get(&kind).cloned().unwrap_or_default();
        if kind == Kind::Caller {
            let arn = format!("arn:aws:iam::{ACCOUNT}:user/test");
            found
                .entry("self".to_owned())
                .or_insert(object! { "account" => ACCOUNT, "arn" => arn });
        }
        Ok(found.into_iter().collect())
    }

    /// Answers what the computation asks for until it asks no more, as the engine does.
    pub fn settle<T>(&self, compute: impl Fn(&Estate, &RefCell<Misses>) -> T) -> T {
        let mut estate = self.estate();
        let mut told = Vec::new();
        loop {
            let misses = RefCell::default();
            let result = compute(&estate, &misses);
            let Misses { unread, doubts, .. } = misses.into_inner();
            let before = told.len();
            for (_, label) in doubts.into_iter().filter(|_| self.provider.is_some()) {
                if !told.contains(&label) {
                    told.push(label);
                }
            }
            if told.len() > before {
                Arc::make_mut(&mut estate.stacks)[0] = self.stack(&told);
            } else if unread.is_empty() {
                return result;
            }
            for (scope, kind) in unread
                .into_iter()
                .map(|query| (query.scope, query.kind))
                .collect::<BTreeSet<_>>()
            {
                let keys = vec![String::new()];
                estate.inventory.record(Answer {
                    scope,
                    kind,
                    by: By::All,
                    keys,
                    found: self.answer(kind),
                });
            }
        }
    }

    pub fn analysis(&self) -> Analysis {
        self.settled().1
    }

    /// The analysis, with all that was read for it.
    pub fn settled(&self) -> (Estate, Analysis) {
        let options = ReadOptions {
            who: true,
            ..ReadOptions::default()
        };
        self.settle(|estate, misses| {
            let analysis = analysis::analyse(estate, &estate.inventory, misses, &options);
            (estate.clone(), analysis)
        })
    }

    /// For planning fixes.
    pub fn with_findings<T>(
        &self,
        then: impl for<'a> Fn(&'a Context<'a>, &'a [Finding]) -> T,
    ) -> T {
        self.settle(|estate, misses| {
            analysis::with_findings(
                estate,
                &estate.inventory,
                misses,
                &ReadOptions::default(),
                0,
                &then,
            )
        })
    }

    /// The rule's only finding, which must be on this address.
    #[track_caller]
    pub fn fires(&self, rule: &Rule, address: &str) -> Finding {
        let all = self.analysis().findings;
        let own: Vec<_> = all
            .iter()
            .filter(|finding| finding.rule.code == rule.code && finding.stack == 0)
            .collect();
        let addresses: Vec<_> = own.iter().map(|finding| &finding.address).collect();
        assert_eq!(
            addresses,
            [address],
            "{}, among {:#?}",
            rule.code,
            summaries(&all)
        );
        own[0].clone()
    }

    /// The rule has no finding, and not for want of a read.
    #[track_caller]
    pub fn is_silent(&self, rule: &Rule) {
        let Analysis {
            findings,
            incomplete,
            ..
        } = self.analysis();
        assert!(
            findings
                .iter()
                .all(|finding| finding.rule.code != rule.code),
            "{:#?}",
            summaries(&findings)
        );
        assert_eq!(incomplete, BTreeSet::new());
    }
}

fn summaries(findings: &[Finding]) -> Vec<String> {
    findings
        .iter()
        .map(|finding| {
            format!(
                "{} {}: {}",
                finding.rule.code, finding.address, finding.summary
            )
        })
        .collect()
}
