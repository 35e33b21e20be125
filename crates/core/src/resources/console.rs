//! Where the AWS console shows an object.

use driftscope_terraform::Resource;

use super::type_named;

pub enum ConsolePage {
    /// The console finds the page from the ARN.
    ByArn,
    At {
        /// The first step of the URL's path.
        console: &'static str,
        /// What comes before the id in the URL's fragment.
        fragment: &'static str,
        /// The attribute that holds that id.
        attribute: &'static str,
    },
}

impl ConsolePage {
    pub fn of(resource: &Resource) -> Self {
        type_named(resource.type_name())
            .map_or(Self::ByArn, |known| (known.console)(resource.state()))
    }

    pub(super) fn ec2(fragment: &'static str, attribute: &'static str) -> Self {
        Self::At {
            console: "ec2",
            fragment,
            attribute,
        }
    }

    pub(super) fn vpc(fragment: &'static str, attribute: &'static str) -> Self {
        Self::At {
            console: "vpcconsole",
            fragment,
            attribute,
        }
    }

    pub(super) fn elasticache(fragment: &'static str, attribute: &'static str) -> Self {
        Self::At {
            console: "elasticache",
            fragment,
            attribute,
        }
    }
}
