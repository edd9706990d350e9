//! `inet`, `cidr`, `macaddr` and `macaddr8`.

use crate::error::BoxError;
use crate::field::{Class, Value};

#[cfg(feature = "ipnet")]
field!(
    ipnet::IpNet,
    Class::Network,
    |text| Ok(text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(Self::from))?),
    |network| inet(network.addr(), network.prefix_len())
);

#[cfg(feature = "ipnetwork")]
field!(ipnetwork::IpNetwork, Class::Network, |text| Ok(text.parse()?), |network| inet(
    network.ip(),
    network.prefix()
));

field!([u8; 6], Class::Foreign, |text| parse_mac(text), |bytes| mac(bytes));
field!([u8; 8], Class::Foreign, |text| parse_mac(text), |bytes| mac(bytes));

/// PostgreSQL leaves out the prefix of a single host.
#[cfg(any(feature = "ipnet", feature = "ipnetwork"))]
fn inet(address: std::net::IpAddr, prefix: u8) -> Value<'static> {
    let host = prefix == if address.is_ipv4() { 32 } else { 128 };
    Value::Text(if host { address.to_string() } else { format!("{address}/{prefix}") }.into())
}

fn parse_mac<const N: usize>(text: &str) -> Result<[u8; N], BoxError> {
    let mut bytes = [0; N];
    hex::decode_to_slice(text.replace(':', ""), &mut bytes)?;
    Ok(bytes)
}

fn mac(bytes: &[u8]) -> Value<'static> {
    Value::Text(bytes.chunks(1).map(hex::encode).collect::<Vec<_>>().join(":").into())
}
