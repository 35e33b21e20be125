//! `aws_internet_gateway`.

use super::ResourceType;
use crate::model::Kind;

pub const TYPE: ResourceType = ResourceType::plain("aws_internet_gateway", Kind::InternetGateway);
