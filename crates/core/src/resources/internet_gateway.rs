//! `aws_internet_gateway`.

use driftscope_model::Kind;

use super::ResourceType;

pub const TYPE: ResourceType = ResourceType::plain("aws_internet_gateway", Kind::InternetGateway);
