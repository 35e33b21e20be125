//! `aws_ebs_volume`.

use driftscope_model::Kind;

use super::{Live, ResourceType};

pub const TYPE: ResourceType = ResourceType {
    live: |lookup| {
        Ok(lookup
            .object()?
            .filter(|volume| !volume["state"].text().starts_with("delet"))
            .map(Live::of))
    },
    replaces: &[
        "availability_zone",
        "encrypted",
        "kms_key_id",
        "snapshot_id",
        "outpost_arn",
        "multi_attach_enabled",
    ],
    ..ResourceType::plain("aws_ebs_volume", Kind::Volume)
};
