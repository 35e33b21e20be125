//! Matches state, configuration and plan, resource by resource.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use driftscope_model::inventory::arn_field;
use driftscope_model::value::NULL;
use driftscope_model::{Address, Scope, Value, address, object};

use super::resource::provider_key;
use super::{Resource, StackInputs};
use crate::eval::{Declared, Evaluation};
use crate::hcl::Config;
use crate::moves::Moves;
use crate::plan::PlannedChange;
use crate::provider::Provider;
use crate::state::Stored;

/// An address, with the key of a deposed object.
type Slot = (Address, Option<String>);

/// What each source says of one resource.
#[derive(Default)]
struct Parts {
    stored: Option<Stored>,
    declared: Option<Declared>,
    change: Option<PlannedChange>,
}

impl Parts {
    fn state(&self) -> &Value {
        self.stored
            .as_ref()
            .map_or(&NULL, |stored| &stored.attributes)
    }

    fn provider_key(&self) -> &str {
        provider_key(self.declared.as_ref(), self.stored.as_ref())
    }
}

/// Each provider's settings, and the region and account that its resources show it to use.
struct Providers {
    declared: HashMap<String, Arc<Provider>>,
    implied: Arc<Provider>,
    regions: HashMap<String, String>,
    accounts: HashMap<String, String>,
}

impl Providers {
    fn new(
        inputs: &StackInputs,
        config: &Config,
        evaluated: &BTreeMap<String, Value>,
        parts: &BTreeMap<Slot, Parts>,
    ) -> Self {
        let provider = |settings: &Value| {
            let mut provider = Provider::from_settings(settings, &inputs.ambient_tags);
            inputs.ambient_access.put_beneath(&mut provider.access);
            Arc::new(provider)
        };
        let planned = inputs.plan.iter().flat_map(|plan| &plan.providers);
        let declared = planned
            .chain(evaluated)
            .map(|(key, settings)| (key.clone(), provider(settings)))
            .collect();
        // With no block, the provider has no default tags; with no HCL, nobody knows.
        let implied = if config.root.complete {
            provider(&object! {})
        } else {
            provider(&Value::Null)
        };
        let mut regions = HashMap::new();
        let mut accounts = HashMap::new();
        for part in parts.values() {
            let key = part.provider_key();
            if let Some(region) = region_of(part.state()) {
                regions
                    .entry(key.to_owned())
                    .or_insert_with(|| region.to_owned());
            }
            if let Some(account) = account_of(part.state()) {
                accounts
                    .entry(key.to_owned())
                    .or_insert_with(|| account.to_owned());
            }
        }
        Self {
            declared,
            implied,
            regions,
            accounts,
        }
    }

    fn of(&self, part: &Parts) -> &Arc<Provider> {
        self.declared
            .get(part.provider_key())
            .unwrap_or(&self.implied)
    }

    fn region<'a>(&'a self, part: &'a Parts) -> Option<&'a str> {
        region_of(part.state())
            .or_else(|| part.declared.as_ref()?.arguments["region"].some_text())
            .or(self.of(part).region.as_deref())
            .or_else(|| self.regions.get(part.provider_key()).map(String::as_str))
    }

    fn account<'a>(&'a self, part: &'a Parts) -> Option<&'a str> {
        account_of(part.state())
            .or_else(|| self.accounts.get(part.provider_key()).map(String::as_str))
    }
}

/// The managed resources, in the order of their addresses.
pub(super) fn resources(
    inputs: &StackInputs,
    config: &Config,
    evaluation: Evaluation,
    moves: &Moves,
) -> Vec<Resource> {
    let parts = gather(inputs, evaluation.resources, moves);
    let providers = Providers::new(inputs, config, &evaluation.providers, &parts);
    let mut resources = Vec::with_capacity(parts.len());
    for ((address, deposed), part) in parts {
        let label = match &deposed {
            Some(key) => format!("{address} (deposed {key})"),
            None => address.to_string(),
        };
        let is_uncertain = evaluation
            .uncertain
            .iter()
            .any(|prefix| address::is_within(&label, prefix));
        let dropped =
            part.declared.is_none() && deposed.is_none() && config.exists() && !is_uncertain;
        let handed_over = if part.stored.is_some() {
            part.declared.is_none() && moves.forgets(&address)
        } else {
            moves.imports(&address)
        };
        let forecast = inputs.forecast.as_ref();
        let opinion = forecast.and_then(|forecast| forecast.opinions.get(&label));
        let foreseen = opinion.filter(|_| inputs.plan.is_none());
        let provider = providers.of(&part).clone();
        let region = providers.region(&part).or(inputs.region.as_deref());
        resources.push(Resource {
            scope: Scope {
                access: provider.access.label().into(),
                region: region.unwrap_or("").into(),
            },
            account: providers.account(&part).map(str::to_owned),
            address,
            label,
            stored: part.stored,
            declared: part.declared,
            change: part.change.or(foreseen.and_then(|it| it.change.clone())),
            is_foreseen: foreseen.is_some_and(|it| it.change.is_some()),
            opinion: opinion.cloned().map(Arc::new),
            dropped,
            handed_over,
            provider,
        });
    }
    resources
}

/// Puts each stored object where the next plan has it, beside its declaration and its change.
fn gather(
    inputs: &StackInputs,
    declarations: Vec<Declared>,
    moves: &Moves,
) -> BTreeMap<Slot, Parts> {
    let changes: Vec<_> = inputs
        .plan
        .iter()
        .flat_map(|plan| &plan.changes)
        .filter(|change| !change.address.is_data)
        .collect();
    let planned_moves: HashMap<_, _> = changes
        .iter()
        .filter_map(|change| Some((change.previous_address.as_ref()?, &change.address)))
        .collect();
    let destination = |object: &Stored| match planned_moves.get(&object.address) {
        Some(&to) => to.clone(),
        None => moves.destination(&object.address),
    };
    let managed = inputs
        .state
        .objects
        .iter()
        .filter(|object| !object.address.is_data);
    let mut objects: Vec<_> = managed
        .map(|object| (object, destination(object)))
        .collect();
    // An object cannot move to an address that is taken, so those that stay are placed first.
    objects.sort_by_cached_key(|(object, to)| *to != object.address);

    let mut parts: BTreeMap<Slot, Parts> = BTreeMap::new();
    for (object, to) in objects {
        let mut slot = (to, object.deposed.clone());
        if parts.contains_key(&slot) {
            slot.0 = object.address.clone();
        }
        parts.entry(slot).or_default().stored = Some(object.clone());
    }
    for declared in declarations {
        let slot = (declared.address.clone(), None);
        parts.entry(slot).or_default().declared = Some(declared);
    }
    for change in changes {
        let slot = (change.address.clone(), change.deposed.clone());
        parts.entry(slot).or_default().change = Some(change.clone());
    }
    parts
}

pub(crate) fn region_of(state: &Value) -> Option<&str> {
    let zone = state["availability_zone"]
        .some_text()
        .and_then(|zone| zone.strip_suffix(|c: char| c.is_ascii_lowercase()));
    let zone = zone.filter(|region| region.matches('-').count() == 2);
    state["region"]
        .some_text()
        .or_else(|| arn_field(state["arn"].text(), 3))
        .or_else(|| arn_field(state["id"].text(), 3))
        .or(zone)
}

fn account_of(state: &Value) -> Option<&str> {
    let account = arn_field(state["arn"].text(), 4).or_else(|| state["owner_id"].some_text());
    account
        .filter(|account| account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit()))
}
