//! The certificate authority that runners trust. A runner knows only the one that it started with, so
//! each authority is vouched for by the one before it.

use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    date_time_ymd,
};

/// For a runner whose clock is behind.
const BACKDATING: Duration = Duration::from_secs(24 * 3600);
/// All have one name, so a client tries every order of them, and gives up at a hundred signatures.
const MOST_ENDORSEMENTS: usize = 3;
const PEM_END: &str = "-----END CERTIFICATE-----\n";

/// Each field is PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Authority {
    pub certificate: String,
    pub key: String,
    /// This authority's key as signed by the former one, then that one's by its former, and so on.
    pub endorsements: String,
}

/// A server's certificates and key, as PEM.
pub struct Issued {
    pub chain: String,
    pub key: String,
}

impl Authority {
    pub fn new(former: Option<&Self>) -> anyhow::Result<Self> {
        let key = KeyPair::generate()?;
        let mut endorsements = String::new();
        if let Some(former) = former {
            endorsements = params().signed_by(&key, &former.issuer()?)?.pem();
            endorsements.extend(former.endorsements.split_inclusive(PEM_END).take(MOST_ENDORSEMENTS - 1));
        }
        Ok(Self { certificate: params().self_signed(&key)?.pem(), key: key.serialize_pem(), endorsements })
    }

    pub fn issue(&self, host: &str, now: Timestamp, life: Duration) -> anyhow::Result<Issued> {
        let mut params = CertificateParams::new([host.to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, "furrow controller");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let now = date_time_ymd(1970, 1, 1) + now.as_duration().unsigned_abs();
        (params.not_before, params.not_after) = (now - BACKDATING, now + life);
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.issuer()?)?;
        Ok(Issued { chain: certificate.pem() + &self.endorsements, key: key.serialize_pem() })
    }

    fn issuer(&self) -> anyhow::Result<Issuer<'static, KeyPair>> {
        Ok(Issuer::new(params(), KeyPair::from_pem(&self.key).context("can't read the authority's key")?))
    }
}

/// The name must never change: certificates are issued under it for authorities already stored.
fn params() -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "furrow");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

#[cfg(test)]
mod tests {
    use std::iter;

    use rustls::RootCertStore;
    use rustls::client::verify_server_cert_signed_by_trust_anchor;
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, UnixTime};

    use super::*;

    const LIFE: Duration = Duration::from_secs(3600);

    /// Whether a runner that started under `trusted` accepts what `serving` issued `age` ago.
    #[allow(deprecated, reason = "it is the provider that furrow runs with")]
    fn accepts(trusted: &Authority, serving: &Authority, age: Duration) -> bool {
        let issued = serving.issue("furrow.test", Timestamp::now() - age, LIFE).unwrap();
        let chain: Vec<_> = CertificateDer::pem_slice_iter(issued.chain.as_bytes()).map(Result::unwrap).collect();
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(trusted.certificate.as_bytes()).unwrap()).unwrap();
        let algorithms = rustls::crypto::ring::default_provider().signature_verification_algorithms.all;
        let leaf = (&chain[0]).try_into().unwrap();
        verify_server_cert_signed_by_trust_anchor(&leaf, &roots, &chain[1..], UnixTime::now(), algorithms).is_ok()
    }

    #[test]
    fn a_certificate_runs_out() {
        let authority = Authority::new(None).unwrap();
        assert!(accepts(&authority, &authority, LIFE / 2));
        assert!(!accepts(&authority, &authority, LIFE * 2));
    }

    #[test]
    fn a_runner_follows_three_replacements_from_an_authority_of_the_first_release() {
        let (key, mut params) = (KeyPair::generate().unwrap(), params());
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let certificate = params.self_signed(&key).unwrap().pem();
        let first = Authority { certificate, key: key.serialize_pem(), endorsements: String::new() };
        let line: Vec<_> = iter::successors(Some(first), |it| Authority::new(Some(it)).ok()).take(5).collect();

        let accepted_by = |trusted| line.iter().map(|it| accepts(trusted, it, Duration::ZERO)).collect::<Vec<_>>();
        assert_eq!(accepted_by(&line[0]), [true, true, true, true, false]);
        assert_eq!(accepted_by(&line[1]), [false, true, true, true, true]);
        assert_eq!(accepted_by(&line[4]), [false, false, false, false, true]);
    }
}
