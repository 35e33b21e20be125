//! The Terraform resources that join two objects, in state or as the code has them.

use driftscope_model::{Target, Value};

view! {
    /// A rule or an attachment, which hangs on a group.
    GroupPart {
        security_group_id: &'a Value,
        /// Only an attachment has one.
        network_interface_id: &'a str,
    }
}

view! {
    TargetAttachment {
        target_group_arn: &'a str,
        target_id: &'a str,
        port: Option<i64>,
        availability_zone: Option<&'a str>,
    }
}

impl TargetAttachment<'_> {
    pub fn target(self) -> Target {
        Target {
            group: self.target_group_arn().to_owned(),
            id: self.target_id().to_owned(),
            port: self.port().filter(|port| *port != 0),
            zone: self.availability_zone().map(str::to_owned),
        }
    }
}

view! {
    VolumeAttachment {
        instance_id: &'a str,
        volume_id: &'a str,
        stop_instance_before_detaching: bool,
        skip_destroy: bool,
        force_detach: bool,
    }
}

view! {
    AddressAssociation {
        allocation_id: &'a str,
    }
}
