//! `aws_launch_template`, which the provider reads at its latest version.

use driftscope_model::{Kind, Read, Value};
use driftscope_terraform::Resource;

use super::{
    ConsolePage, Live, Lookup, ResourceType, TrailCalls, instance, key_by, nulls_as_empty,
    whole_block,
};

pub const TYPE: ResourceType = ResourceType {
    live,
    normalise,
    computed: &["latest_version"],
    defaults: &[("*", "")],
    exact: &[
        "associate_public_ip_address",
        "associate_carrier_ip_address",
        "delete_on_termination",
    ],
    replaces: &["name", "name_prefix"],
    trail: TrailCalls {
        deleted: &["DeleteLaunchTemplate"],
        changed: &["CreateLaunchTemplateVersion", "ModifyLaunchTemplate"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("LaunchTemplateDetails:launchTemplateId=", "id"),
    ..ResourceType::plain("aws_launch_template", Kind::Template)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let Some(template) = lookup.object()? else {
        return Ok(None);
    };
    let mut live = Live::of(template);
    let version = lookup.reader.value(
        Kind::TemplateVersion,
        &format!("{}/{}", template["id"], template["latest_version"]),
    );
    if let Some(version) = live.part(version) {
        live.attributes
            .entries_mut()
            .extend(nulls_as_empty(version).entries().clone());
    }
    Ok(Some(live))
}

fn normalise(template: &mut Value, _: &Resource) {
    // The provider neither sends nor reads it for other types.
    if !instance::is_burstable(template) {
        template.remove("credit_specification");
    }
    key_by(
        template,
        "block_device_mappings",
        "device_name",
        whole_block,
    );
    key_by(template, "tag_specifications", "resource_type", |block| {
        block["tags"].clone()
    });
}
