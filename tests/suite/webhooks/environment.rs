//! Proxies and certificate authorities that the environment names. The proxies here answer
//! requests themselves, and forward nothing.

use std::io::{Read, Write};

use protobase::testing::TestWorker;
use protobase_tests::environment::Child;

use super::*;

const SENT: &str = "sent";

/// Sends one event to a URL under some variables, and gives [`SENT`] or the error.
fn sender(test: &str) -> impl Fn(&str, &[(&str, &str)]) -> String {
    let child = Child::of(&format!("webhooks::environment::{test}"), |input| {
        let subscription = hook().retry(Retry::never()).webhook(&input[1], SECRET);
        let app = Protobase::connect(&input[0]).unwrap().resource::<Item>().subscribe(subscription);
        let worker = match app.build() {
            Ok(app) => TestWorker::of(&app),
            Err(error) => return format!("not built: {error} {error:?}"),
        };
        let insert = "insert into items select count(*) from items";
        diesel::connection::SimpleConnection::batch_execute(&mut worker.db(), insert).unwrap();
        worker.run_until_idle();
        SENT.into()
    });
    let database = items::database();
    move |url, variables| {
        let answer = child.run(&[database.url(), url], variables);
        database
            .column("select last_error from jobs.jobs")
            .pop()
            .inspect(|_| database.execute("delete from jobs.jobs"))
            .unwrap_or(answer)
    }
}

fn address(proxy: &Receiver) -> String {
    format!("127.0.0.1:{}", proxy.port)
}

fn ok(_: &protobase_tests::receiver::Received, out: &mut dyn Write) -> std::io::Result<()> {
    Receiver::write("200 OK", out)
}

#[test]
fn a_companys_authority_is_trusted() {
    let send = sender("a_companys_authority_is_trusted");
    let (pem, secure) = tls();
    let receiver = Receiver::over(secure, ok);
    let url = receiver.url().replace("http:", "https:");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("company.pem");
    std::fs::write(&file, pem).unwrap();
    assert!(send(&url, &[]).contains("certificate"));
    assert_eq!(send(&url, &[("SSL_CERT_FILE", file.to_str().unwrap())]), SENT);
    assert_eq!(send(&url, &[("SSL_CERT_DIR", folder.path().to_str().unwrap())]), SENT);
    assert_eq!(receiver.seen.count(), 2);
}

#[test]
fn each_scheme_has_its_own_proxy() {
    let send = sender("each_scheme_has_its_own_proxy");
    let (pem, secure) = tls();
    let tunnel = move |mut tcp: TcpStream| {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            tcp.read_exact(&mut byte).unwrap();
            head.extend(byte);
        }
        tcp.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        secure(tcp)
    };
    let (receiver, plain, tunnelling) = (accepting(), accepting(), Receiver::over(tunnel, ok));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, pem).unwrap();
    let variables = [
        ("HTTPS_PROXY", &*address(&tunnelling)),
        ("http_proxy", &*format!("http://{}", address(&plain))),
        ("SSL_CERT_FILE", file.path().to_str().unwrap()),
    ];
    assert_eq!(send(&receiver.url(), &variables), SENT);
    assert_eq!(plain.seen.all()[0].request_line, format!("POST {} HTTP/1.1", receiver.url()));
    assert_eq!(send(&receiver.url().replace("http:", "https:"), &variables), SENT);
    assert_eq!([receiver, plain, tunnelling].map(|it| it.seen.count()), [0, 1, 1]);
}

#[test]
fn a_socks_proxy_is_used() {
    let send = sender("a_socks_proxy_is_used");
    let handshake = |mut tcp: TcpStream| {
        let mut greeting = [0; 2];
        tcp.read_exact(&mut greeting).unwrap();
        tcp.read_exact(&mut vec![0; greeting[1].into()]).unwrap();
        tcp.write_all(&[5, 0]).unwrap();
        // A request for an IPv4 address and a port.
        tcp.read_exact(&mut [0; 10]).unwrap();
        tcp.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).unwrap();
        tcp
    };
    let (receiver, proxy) = (accepting(), Receiver::over(handshake, ok));
    assert_eq!(
        send(&receiver.url(), &[("ALL_PROXY", &format!("socks5://{}", address(&proxy)))]),
        SENT
    );
    assert_eq!([receiver, proxy].map(|it| it.seen.count()), [0, 1]);
}

#[test]
fn no_proxy_takes_a_network() {
    let send = sender("no_proxy_takes_a_network");
    let (receiver, proxy) = (accepting(), accepting());
    for (exempt, counts) in [("127.1.0.0/16", [0, 1]), ("localhost, 127.0.0.0/8", [1, 1])] {
        assert_eq!(
            send(&receiver.url(), &[("HTTP_PROXY", &address(&proxy)), ("NO_PROXY", exempt)]),
            SENT
        );
        assert_eq!([&receiver, &proxy].map(|it| it.seen.count()), counts, "{exempt}");
    }
}

#[test]
fn a_proxy_that_cannot_be_used_fails_the_build() {
    let send = sender("a_proxy_that_cannot_be_used_fails_the_build");
    let receiver = accepting();
    let error = send(&receiver.url(), &[("HTTP_PROXY", "htp://u:hunter2@127.0.0.1:3128")]);
    assert!(error.starts_with("not built") && error.contains("`HTTP_PROXY`"), "{error}");
    assert!(!error.contains("hunter2"), "{error}");
    assert_eq!(receiver.seen.count(), 0);
}
