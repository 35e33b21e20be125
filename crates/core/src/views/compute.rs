//! Instances and launch templates.

use driftscope_model::Kind;

view! {
    /// In AWS or in state.
    Instance in Kind::Instance {
        id: &'a str,
        instance_state: &'a str,
        state_reason: Option<&'a str>,
        root_device_name: &'a str,
        devices: Vec<Device<'a>>,
        primary_network_interface_id: Option<&'a str>,
        /// What old providers called the primary interface.
        network_interface_id: Option<&'a str>,
    }
}

view! {
    InstanceChecks in Kind::InstanceChecks {
        system: &'a str,
        instance: &'a str,
        volumes: &'a str,
    }
}

view! {
    Device {
        device_name: &'a str,
        volume_id: &'a str,
        delete_on_termination: bool,
    }
}

view! {
    Template in Kind::Template {
        id: &'a str,
        name: &'a str,
        default_version: Option<i64>,
        latest_version: Option<i64>,
    }
}

view! {
    TemplateVersion in Kind::TemplateVersion {
        description: Option<&'a str>,
        vpc_security_group_ids: Vec<&'a str>,
        security_group_names: Vec<&'a str>,
        network_interfaces: Vec<VersionInterface<'a>>,
        /// A copy with other groups would lose one of its settings.
        has_rare_settings: bool,
    }
}

view! {
    VersionInterface {
        security_groups: Vec<&'a str>,
        associate_public_ip_address: Option<bool>,
        delete_on_termination: Option<bool>,
        description: Option<&'a str>,
        device_index: Option<i64>,
        network_card_index: Option<i64>,
        interface_type: Option<&'a str>,
        ipv6_address_count: Option<i64>,
        subnet_id: Option<&'a str>,
    }
}
