//! Functions on numbers and networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use driftscope_model::Value;
use ipnet::IpNet;

use super::{Computed, all_of, known};
use crate::eval::LARGEST_COUNT;

pub fn max(numbers: &[f64]) -> Computed {
    known(numbers.iter().copied().reduce(f64::max)?)
}

pub fn min(numbers: &[f64]) -> Computed {
    known(numbers.iter().copied().reduce(f64::min)?)
}

pub fn power(base: &Value, exponent: &Value) -> Computed {
    known(base.number()?.powf(exponent.number()?))
}

pub fn sum(list: &Value) -> Computed {
    known(
        all_of(list.items(), Value::number)?
            .into_iter()
            .reduce(|a, b| a + b)?,
    )
}

pub fn range(numbers: &[f64]) -> Computed {
    let (start, end, step) = match *numbers {
        [end] => (0.0, end, end.signum()),
        [start, end] => (start, end, (end - start).signum()),
        [start, end, step] if step != 0.0 => (start, end, step),
        _ => return None,
    };
    let length = ((end - start) / step).ceil().max(0.0);
    if length > LARGEST_COUNT as f64 {
        return None;
    }
    let members = (0..length as usize).map(|index| start + step * index as f64);
    known(Value::from_iter(members))
}

fn host_bits(network: IpNet) -> u32 {
    u32::from(network.max_prefix_len() - network.prefix_len())
}

/// How many addresses a subnet has whose prefix is longer by `bits`.
fn size(network: IpNet, bits: i64) -> Option<u128> {
    1u128.checked_shl(host_bits(network).checked_sub(bits.try_into().ok()?)?)
}

fn address_at(network: IpNet, offset: u128) -> Option<IpAddr> {
    if offset.checked_shr(host_bits(network)).unwrap_or(0) != 0 {
        return None;
    }
    Some(match network {
        IpNet::V4(network) => Ipv4Addr::from(u32::from(network.addr()) + offset as u32).into(),
        IpNet::V6(network) => Ipv6Addr::from(u128::from(network.addr()) + offset).into(),
    })
}

fn subnet_at(network: IpNet, offset: u128, bits: i64) -> Option<String> {
    let prefix = i64::from(network.prefix_len()) + bits;
    Some(format!("{}/{prefix}", address_at(network, offset)?))
}

pub fn host(network: IpNet, numbers: &[i64]) -> Computed {
    let [index] = *numbers else { return None };
    let distance = u128::from(index.unsigned_abs());
    let offset = if index < 0 {
        size(network, 0)?.checked_sub(distance)?
    } else {
        distance
    };
    known(address_at(network, offset)?.to_string())
}

pub fn netmask(network: IpNet, numbers: &[i64]) -> Computed {
    let [] = numbers else { return None };
    known(network.netmask().to_string())
}

pub fn subnet(network: IpNet, numbers: &[i64]) -> Computed {
    let [bits, index] = *numbers else { return None };
    let offset = size(network, bits)?.checked_mul(index.try_into().ok()?)?;
    known(subnet_at(network, offset, bits)?)
}

pub fn subnets(network: IpNet, all_bits: &[i64]) -> Computed {
    let mut subnets = Vec::new();
    let mut next = 0u128;
    for &bits in all_bits {
        let size = size(network, bits)?;
        let start = next.checked_next_multiple_of(size)?;
        next = start.checked_add(size)?;
        subnets.push(subnet_at(network, start, bits)?);
    }
    known(subnets.as_slice())
}
