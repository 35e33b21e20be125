//! `aws_elasticache_parameter_group`.

use driftscope_model::{Kind, Read, Value};
use driftscope_terraform::Resource;

use super::{ConsolePage, Live, Lookup, ResourceType, TrailCalls, key_by, respell};

pub const TYPE: ResourceType = ResourceType {
    live,
    normalise,
    defaults: &[("description", "Managed by Terraform"), ("parameter", "")],
    exact: &["parameter"],
    replaces: &["name", "family", "description"],
    trail: TrailCalls {
        deleted: &["DeleteCacheParameterGroup"],
        changed: &["ModifyCacheParameterGroup", "ResetCacheParameterGroup"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::elasticache("/parameter-groups/", "id"),
    ..ResourceType::plain("aws_elasticache_parameter_group", Kind::ParameterGroup)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let Some(group) = lookup.object()? else {
        return Ok(None);
    };
    let mut live = Live::of(group).with_tags(lookup, Kind::CacheTags, group["arn"].text());
    // A parameter that is set to its default value does not count as the user's, so those that are named count too.
    let named = lookup.state()["parameter"]
        .blocks()
        .iter()
        .chain(lookup.resource.arguments()["parameter"].blocks());
    let is_named = |name: &Value| {
        named
            .clone()
            .any(|parameter| parameter["name"].text().eq_ignore_ascii_case(name.text()))
    };
    if let Some(all) = live.part(lookup.reader.list(Kind::Parameters, lookup.resource.id())) {
        live.set(
            "parameter",
            all.iter()
                .filter(|parameter| {
                    parameter["source"].text() == "user" || is_named(&parameter["name"])
                })
                .collect::<Value>(),
        );
    }
    Ok(Some(live))
}

fn normalise(group: &mut Value, _: &Resource) {
    respell(group, &["name"], str::to_lowercase);
    group.update("parameter", |all| {
        all.map_leaves(&|key, name| {
            (key == "name" && name.scalar().is_some()).then(|| name.text().to_lowercase().into())
        })
    });
    key_by(group, "parameter", "name", |parameter| {
        parameter["value"].clone()
    });
}
