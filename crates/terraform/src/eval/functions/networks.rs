//! Functions on CIDR blocks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use dashu_int::IBig;
use ipnet::IpNet;
use regex::Regex;

use super::known;
use crate::eval::Computed;
use crate::eval::Failure::{self, Invalid};
use crate::eval::datum::Datum;

/// Terraform reads a number that has them as decimal.
static LEADING_ZEROS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(^|[./:])0+([0-9a-fA-F])").expect("a valid pattern"));

fn parse(text: &str) -> Result<IpNet, Failure> {
    let network: IpNet = LEADING_ZEROS
        .replace_all(text, "$1$2")
        .parse()
        .or(Err(Invalid))?;
    plain(network.network())?;
    Ok(network.trunc())
}

/// Terraform takes an IPv4 address within an IPv6 one for either, by turns.
fn plain(address: IpAddr) -> Result<IpAddr, Failure> {
    (address.to_canonical() == address)
        .then_some(address)
        .ok_or(Failure::Unknown)
}

fn host_bits(network: IpNet) -> usize {
    usize::from(network.max_prefix_len() - network.prefix_len())
}

fn address_at(network: IpNet, offset: &IBig) -> Result<IpAddr, Failure> {
    if *offset >= IBig::ONE << host_bits(network) {
        return Err(Invalid);
    }
    let offset = u128::try_from(offset).or(Err(Invalid))?;
    plain(match network {
        IpNet::V4(network) => Ipv4Addr::from(u32::from(network.addr()) + offset as u32).into(),
        IpNet::V6(network) => Ipv6Addr::from(u128::from(network.addr()) + offset).into(),
    })
}

/// How many addresses a subnet has whose prefix is longer by `bits`.
fn size(network: IpNet, bits: usize) -> Result<IBig, Failure> {
    Ok(IBig::ONE << host_bits(network).checked_sub(bits).ok_or(Invalid)?)
}

fn subnet_at(network: IpNet, offset: &IBig, bits: usize) -> Result<String, Failure> {
    let prefix = usize::from(network.prefix_len()) + bits;
    Ok(format!("{}/{prefix}", address_at(network, offset)?))
}

pub fn host(network: &Datum, index: &Datum) -> Computed {
    let network = parse(&network.string()?)?;
    let mut offset = index.number()?.whole().ok_or(Invalid)?;
    if offset < IBig::ZERO {
        offset += size(network, 0)?;
    }
    known(address_at(network, &offset)?.to_string())
}

pub fn netmask(network: &Datum) -> Computed {
    match parse(&network.string()?)? {
        IpNet::V4(network) => known(network.netmask().to_string()),
        IpNet::V6(_) => Err(Invalid),
    }
}

pub fn subnet(network: &Datum, bits: &Datum, index: &Datum) -> Computed {
    let network = parse(&network.string()?)?;
    let index = index.number()?.whole().ok_or(Invalid)?;
    // For these Terraform gives a block outside the network, and no error.
    let (Ok(bits), Ok(_)) = (usize::try_from(bits.int()?), u64::try_from(&index)) else {
        return Err(Failure::Unknown);
    };
    known(subnet_at(network, &(size(network, bits)? * index), bits)?)
}

pub fn subnets(arguments: &[Datum]) -> Computed {
    let (network, all_bits) = arguments.split_first().ok_or(Invalid)?;
    let network = parse(&network.string()?)?;
    let mut subnets = Vec::new();
    let mut next = IBig::ZERO;
    for bits in all_bits {
        // Terraform starts from the block before the first, and there is none before address zero.
        let (bits @ 1..=32, false) = (bits.count()?, network.addr().is_unspecified()) else {
            return Err(Invalid);
        };
        let size = size(network, bits)?;
        let start = (next + &size - 1) / &size * &size;
        subnets.push(subnet_at(network, &start, bits)?);
        next = start + size;
    }
    Ok(Datum::strings(subnets))
}

pub fn contains(outer: &str, inner: &str) -> Computed {
    let outer = parse(outer)?;
    let inner = match inner.parse() {
        Ok(address) => plain(address)?.into(),
        Err(_) => parse(inner)?,
    };
    if outer.max_prefix_len() != inner.max_prefix_len() {
        return Err(Invalid);
    }
    known(outer.contains(&inner))
}
