//! `aws_volume_attachment`.

use driftscope_model::{Kind, Read};

use super::claims::{Claim, Claimant};
use super::{ConsolePage, Live, Lookup, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    live,
    replaces: &["device_name", "instance_id", "volume_id"],
    trail: TrailCalls {
        deleted: &["DetachVolume"],
        filed_under: &["volume_id"],
        named_by: &["volume_id"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("VolumeDetails:volumeId=", "volume_id"),
    claims,
    ..ResourceType::plain("aws_volume_attachment", Kind::Volume)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let state = lookup.state();
    let volume = lookup
        .reader
        .value(Kind::Volume, state["volume_id"].text())?;
    let mut attachments = volume["attachments"]
        .items()
        .iter()
        .filter(|attachment| attachment["state"].text() != "detached");
    Ok(attachments
        .find(|attachment| attachment["instance_id"] == state["instance_id"])
        .map(|attachment| {
            let mut live = Live::of(attachment);
            live.set("volume_id", &volume["id"]);
            live
        }))
}

fn claims(attachment: &Claimant) -> Vec<Claim> {
    let device = attachment.text("device_name");
    vec![Claim::member(
        attachment.text("instance_id"),
        "ebs_block_device",
        device,
    )]
}
