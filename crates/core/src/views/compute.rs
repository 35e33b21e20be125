//! Instances and launch templates.

use driftscope_model::{Kind, Value};

view! {
    /// In AWS or in state.
    Instance in Kind::Instance {
        id: &'a str,
        instance_state: &'a str,
        root_device_name: &'a str,
        devices: Vec<Device<'a>>,
        primary_network_interface_id: Option<&'a str>,
        /// What old providers called the primary interface.
        network_interface_id: Option<&'a str>,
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
        default_version: &'a Value,
        latest_version: &'a Value,
    }
}

impl Template<'_> {
    /// The keys of the versions that an instance may be launched from without naming one.
    pub fn current_versions(self) -> [String; 2] {
        [self.default_version(), self.latest_version()]
            .map(|version| format!("{}/{version}", self.id()))
    }
}

view! {
    TemplateVersion in Kind::TemplateVersion {
        security_group_names: Vec<&'a str>,
    }
}
