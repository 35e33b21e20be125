//! `aws_ec2_tag`, which owns one tag on an EC2 object of any type.

use super::claims::{Claim, Companion};

pub const COMPANION: Companion = Companion {
    names: &["aws_ec2_tag"],
    claims: |tag| {
        vec![Claim::member(
            tag.text("resource_id"),
            "tags",
            tag.text("key"),
        )]
    },
};
