//! `aws_volume_attachment`.

use driftscope_model::{Kind, Read};

use super::{Live, Lookup, ResourceType};

pub const TYPE: ResourceType = ResourceType {
    live,
    replaces: &["device_name", "instance_id", "volume_id"],
    ..ResourceType::plain("aws_volume_attachment", Kind::Volume)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let (state, volume) = (
        lookup.state(),
        lookup
            .reader
            .value(Kind::Volume, lookup.state()["volume_id"].text())?,
    );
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
