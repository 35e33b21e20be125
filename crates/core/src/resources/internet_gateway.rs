//! `aws_internet_gateway`.

use driftscope_model::Kind;

use super::claims::{Claim, Claimant, Companion};
use super::{ConsolePage, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    trail: TrailCalls {
        deleted: &["DeleteInternetGateway"],
        changed: &["DetachInternetGateway", "AttachInternetGateway"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::vpc("InternetGateway:internetGatewayId=", "id"),
    companions: &[Companion {
        names: &["aws_internet_gateway_attachment"],
        claims: attachment_claims,
    }],
    ..ResourceType::plain("aws_internet_gateway", Kind::InternetGateway)
};

fn attachment_claims(attachment: &Claimant) -> Vec<Claim> {
    vec![Claim::whole(
        attachment.text("internet_gateway_id"),
        "vpc_id",
    )]
}
