//! Which proxy the environment names for a URL.
//!
//! ureq's own choice ignores the URL's scheme, reads no networks in `NO_PROXY`, and connects
//! directly when a variable is malformed.

use std::net::IpAddr;

use http::Uri;
use ureq::Proxy;

use super::client::has_valid_port;

/// A proxy, and the variable that names it.
pub struct Chosen {
    pub proxy: Proxy,
    pub variable: String,
}

pub fn from_environment(url: &Uri) -> Result<Option<Chosen>, String> {
    choose(url, |name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
}

fn choose(url: &Uri, read: impl Fn(&str) -> Option<String>) -> Result<Option<Chosen>, String> {
    let set = |name: &str| {
        [name.to_owned(), name.to_lowercase()].into_iter().find_map(|name| {
            read(&name).filter(|value| !value.trim().is_empty()).map(|value| (name, value))
        })
    };
    // The other scheme's comes last: going around a proxy takes an entry in `NO_PROXY`.
    let names = match url.scheme_str() {
        Some("https") => ["HTTPS_PROXY", "ALL_PROXY", "HTTP_PROXY"],
        _ => ["HTTP_PROXY", "ALL_PROXY", "HTTPS_PROXY"],
    };
    let Some((variable, value)) = names.into_iter().find_map(set) else { return Ok(None) };
    let (_, exempt) = set("NO_PROXY").unwrap_or_default();
    if exempt.to_ascii_lowercase().split([',', ' ']).any(|entry| exempts(entry.trim(), url)) {
        return Ok(None);
    }
    // The value may hold a password, so the error leaves it out.
    match Proxy::new(value.trim()) {
        Ok(proxy) if !proxy.host().is_empty() && has_valid_port(proxy.uri()) => {
            Ok(Some(Chosen { proxy, variable }))
        }
        _ => Err(format!(
            "`{variable}` is not a proxy's URL: write it like `http://user:password@host:3128` or \
             `socks5://host:1080`, with any punctuation in the password percent-encoded"
        )),
    }
}

/// Whether an entry of `NO_PROXY`, in lower case, covers the URL.
fn exempts(entry: &str, url: &Uri) -> bool {
    let bare =
        |host: &str| host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
    let host = bare(url.host().unwrap_or_default());
    let address = host.parse::<IpAddr>().ok();
    if let Some((network, bits)) = entry.split_once('/') {
        let contains =
            || Some(is_in_network(address?, bare(network).parse().ok()?, bits.parse().ok()?));
        return contains() == Some(true);
    }
    let port = url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 });
    // The last group of an IPv6 address without brackets is no port.
    let without_port =
        entry.strip_suffix(&format!(":{port}")).filter(|_| entry.parse::<IpAddr>().is_err());
    let name = bare(without_port.unwrap_or(entry));
    match (name.strip_prefix('*'), name.strip_suffix('*')) {
        (Some(end), _) => host.ends_with(end),
        (_, Some(start)) => host.starts_with(start),
        _ if address.is_some() => name.parse().ok() == address,
        _ if name.starts_with('.') => host.ends_with(&name),
        _ => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

fn is_in_network(address: IpAddr, network: IpAddr, bits: u32) -> bool {
    match (address, network) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= bits,
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= bits,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The variable whose proxy is chosen, or nothing.
    fn chosen(url: &str, variables: &[(&str, &str)]) -> Result<String, String> {
        let read = |name: &str| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned());
        Ok(choose(&url.parse().unwrap(), read)?.map(|it| it.variable).unwrap_or_default())
    }

    #[test]
    fn the_schemes_own_proxy_comes_first_and_the_other_schemes_last() {
        let all = [("https_proxy", "a:1"), ("ALL_PROXY", "socks5://b"), ("HTTP_PROXY", "c:1")];
        assert_eq!(chosen("https://x.test", &all).unwrap(), "https_proxy");
        assert_eq!(chosen("http://x.test", &all).unwrap(), "HTTP_PROXY");
        assert_eq!(chosen("http://x.test", &all[..2]).unwrap(), "ALL_PROXY");
        assert_eq!(chosen("http://x.test", &all[..1]).unwrap(), "https_proxy");
        assert_eq!(chosen("http://x.test", &[("HTTP_PROXY", " ")]).unwrap(), "");
    }

    #[test]
    fn a_malformed_proxy_is_an_error_unless_the_url_is_exempt() {
        for value in
            ["ftp://p", "http://p:99999", "http://:3128", "http://u:a b@p", "/p", "http://u:a/b@p"]
        {
            assert!(chosen("http://x.test", &[("HTTP_PROXY", value)]).is_err(), "{value}");
            assert_eq!(
                chosen("http://x.test", &[("HTTP_PROXY", value), ("no_proxy", "*")]).unwrap(),
                ""
            );
        }
    }

    #[test]
    fn no_proxy_covers_names_addresses_and_networks() {
        for (entries, covered, not_covered) in [
            ("a, Corp.test", "api.corp.test", "notcorp.test"),
            ("corp.test,", "CORP.test.", "corp.test.evil.test"),
            (".corp.test", "api.corp.test", "corp.test"),
            ("*.corp.test", "api.corp.test", "corp.test"),
            ("192.0.2.*", "192.0.2.7", "192.0.20.7"),
            ("corp.test:443", "corp.test", "corp.test:8443"),
            ("2.7 192.0.2.8", "192.0.2.8", "192.0.2.7"),
            ("192.0.2.0/25", "192.0.2.127", "192.0.2.128"),
            ("0.0.0.0/0", "192.0.2.1", "corp.test"),
            ("2001:db8::/48", "[2001:db8:0:1::1]", "[2001:db8:1::1]"),
            ("2001:db8::1:443", "[2001:DB8:0::1:443]", "[2001:db8::1]"),
            ("[::1]:8443", "[::1]:8443", "[::1]"),
        ] {
            let variables = [("HTTPS_PROXY", "p:1"), ("NO_PROXY", entries)];
            let is_direct =
                |host| chosen(&format!("https://{host}/"), &variables).unwrap().is_empty();
            assert!(is_direct(covered) && !is_direct(not_covered), "{entries}");
        }
    }
}
