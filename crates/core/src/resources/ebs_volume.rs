//! `aws_ebs_volume`.

use driftscope_model::Kind;

use super::{ConsolePage, Live, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    live: |lookup| {
        Ok(lookup
            .object()?
            .filter(|volume| !volume["state"].text().starts_with("delet"))
            .map(Live::of))
    },
    defaults: &[("multi_attach_enabled", "false"), ("outpost_arn", "")],
    replaces: &[
        "availability_zone",
        "encrypted",
        "kms_key_id",
        "snapshot_id",
        "outpost_arn",
        "multi_attach_enabled",
    ],
    trail: TrailCalls {
        deleted: &["DeleteVolume"],
        changed: &["ModifyVolume"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("VolumeDetails:volumeId=", "id"),
    ..ResourceType::plain("aws_ebs_volume", Kind::Volume)
};
