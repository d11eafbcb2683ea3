//! GSSAPI (RFC 4752) with Kerberos, through the system's library. It adds no security layer.

use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Arc;

use libgssapi::context::{ClientCtx, CtxFlags, SecurityContext, ServerCtx};
use libgssapi::credential::Cred;
use libgssapi::error::{Error, MajorFlags};
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_HOSTBASED_SERVICE, GSS_NT_KRB5_PRINCIPAL};
use libgssapi_sys as sys;
use skidway_cluster::scram::Credentials;

use super::{Check, JAAS, Mechanism, Proof, Refusal, Step, random};
use crate::jaas::Jaas;
use crate::rules::KerberosRules;
use crate::{Fault, Properties};

/// The one layer on offer, which is none, and a largest message of no bytes.
const NO_LAYER: [u8; 4] = [1, 0, 0, 0];

const KEYTAB_OPTIONS: &str =
    r#"useKeyTab=true storeKey=true keyTab="FILE" principal="kafka/HOST@REALM""#;

/// A principal, and the file that holds its keys.
struct Keytab {
    principal: String,
    path: CString,
}

pub(super) struct Acceptor {
    keytab: Keytab,
    rules: KerberosRules,
    default_realm: String,
}

pub(super) struct Initiator {
    /// `None` uses the tickets that kinit got.
    keytab: Option<Keytab>,
    /// Where the library keeps the keytab's tickets, and renews them.
    cache: CString,
    service: String,
}

impl Keytab {
    fn of(jaas: &Jaas) -> Option<Self> {
        let path = CString::new(format!("FILE:{}", jaas.get("keyTab")?)).ok()?;
        Some(Self { principal: jaas.get("principal")?.to_owned(), path })
    }

    /// libgssapi has no call that names a keytab, and the process may have several.
    fn acquire(&self, usage: u32, store: &[(&CStr, &CStr)]) -> Result<Cred, Error> {
        let element = |&(key, value): &(&CStr, &CStr)| sys::gss_key_value_element_desc {
            key: key.as_ptr(),
            value: value.as_ptr(),
        };
        let mut elements = Vec::from_iter(store.iter().map(element));
        let store = sys::gss_key_value_set_desc {
            count: elements.len() as u32,
            elements: elements.as_mut_ptr(),
        };
        let mut text = sys::gss_buffer_desc {
            length: self.principal.len(),
            value: self.principal.as_ptr().cast_mut().cast(),
        };
        let (mut minor, mut name, mut cred) = (0, ptr::null_mut(), ptr::null_mut());
        // SAFETY: every pointer is null, where that is allowed, or to a local that outlives the
        // call, and the library writes to none of the inputs. The name is released here, and
        // `Cred` takes sole ownership of a credential that was acquired.
        unsafe {
            let mut major = sys::gss_import_name(&mut minor, &mut text, ptr::null_mut(), &mut name);
            if major == sys::GSS_S_COMPLETE {
                let (any, unwanted) = (ptr::null_mut(), ptr::null_mut());
                major = sys::gss_acquire_cred_from(
                    &mut minor,
                    name,
                    sys::_GSS_C_INDEFINITE,
                    any,
                    usage.cast_signed(),
                    &store,
                    &mut cred,
                    unwanted,
                    ptr::null_mut(),
                );
                sys::gss_release_name(&mut 0, &mut name);
            }
            match major {
                sys::GSS_S_COMPLETE => Ok(Cred::from_c(cred)),
                _ => Err(Error { major: MajorFlags::from_bits_retain(major), minor }),
            }
        }
    }

    fn to_accept(&self) -> Result<Cred, Error> {
        self.acquire(sys::GSS_C_ACCEPT, &[(c"keytab", &self.path)])
    }
}

impl Acceptor {
    pub(super) fn new(properties: &Properties, jaas: Option<Jaas>) -> Result<Self, Fault> {
        let keytab = jaas.as_ref().and_then(Keytab::of);
        let keytab = keytab.ok_or_else(|| {
            Mechanism::Gssapi.needs(properties, "a keytab and a principal", KEYTAB_OPTIONS)
        })?;
        let unusable =
            |error| format!("Cannot use the keytab's {:?}: {}", keytab.principal, one_line(error));
        keytab.to_accept().map_err(|error| properties.fault(JAAS, unusable(error)))?;
        let default_realm = in_full("user").and_then(|it| Some(it.split_once('@')?.1.to_owned()));
        Ok(Self {
            keytab,
            rules: KerberosRules::new(properties)?,
            default_realm: default_realm.unwrap_or_default(),
        })
    }

    pub(super) fn own_name(&self) -> Option<String> {
        self.rules.apply(&in_full(&self.keytab.principal)?, &self.default_realm)
    }
}

enum Awaited {
    Token,
    Acknowledgement,
    Layer,
}

struct Exchange {
    acceptor: Arc<Acceptor>,
    context: Option<ServerCtx>,
    awaited: Awaited,
}

pub(super) fn check(acceptor: &Arc<Acceptor>) -> Box<dyn Check> {
    Box::new(Exchange { acceptor: acceptor.clone(), context: None, awaited: Awaited::Token })
}

impl Check for Exchange {
    fn step(&mut self, token: &[u8], _: &Credentials) -> Result<Step, Refusal> {
        let refused = |error| Refusal::new(one_line(error));
        let context = match &mut self.context {
            Some(context) => context,
            none => none
                .insert(ServerCtx::new(Some(self.acceptor.keytab.to_accept().map_err(refused)?))),
        };
        match self.awaited {
            Awaited::Token => {
                let answer = context.step(token, None).map_err(refused)?;
                if context.is_complete() {
                    self.awaited = Awaited::Acknowledgement;
                }
                match answer {
                    Some(answer) => Ok(Step::challenge(&*answer)),
                    None if context.is_complete() => self.step(&[], &Credentials::default()),
                    None => Err(Refusal::malformed()),
                }
            }
            Awaited::Acknowledgement => {
                self.awaited = Awaited::Layer;
                Ok(Step::challenge(&*context.wrap(false, &NO_LAYER).map_err(refused)?))
            }
            Awaited::Layer => {
                let choice = context.unwrap(token).map_err(refused)?;
                let [1, _, _, _, acting_as @ ..] = &*choice else {
                    return Err(Refusal::malformed());
                };
                let principal =
                    context.source_name().and_then(|it| it.display_name()).map_err(refused)?;
                let principal = str::from_utf8(&principal).map_err(|_| Refusal::malformed())?;
                let acting_as = String::from_utf8_lossy(acting_as);
                if principal.split_once('@').is_none_or(|(name, _)| name != acting_as) {
                    Refusal::unless_itself(&acting_as, principal)?;
                }
                let name = self.acceptor.rules.apply(principal, &self.acceptor.default_realm);
                let no_rule = || {
                    format!("sasl.kerberos.principal.to.local.rules make no name of {principal:?}")
                };
                Ok(Step::done(
                    [],
                    &name.filter(|it| !it.is_empty()).ok_or_else(|| Refusal::new(no_rule()))?,
                ))
            }
        }
    }
}

impl Initiator {
    pub(super) fn new(properties: &Properties, jaas: Option<Jaas>) -> Result<Self, Fault> {
        let keytab = jaas.as_ref().and_then(Keytab::of);
        let option = |key| jaas.as_ref()?.get(key);
        if keytab.is_none() && option("useTicketCache") != Some("true") {
            let what = "a keytab and a principal, or else useTicketCache=true";
            return Err(Mechanism::Gssapi.needs(properties, what, KEYTAB_OPTIONS));
        }
        let name = "sasl.kerberos.service.name";
        let service = properties.get(name).or(option("serviceName"));
        let service = service.ok_or_else(|| {
            properties.fault(
                name,
                "Set this to the first part of the brokers' principals, usually kafka.",
            )
        })?;
        let cache = CString::new(format!("MEMORY:{}", u64::from_le_bytes(random())))
            .expect("it has no NUL");
        Ok(Self { keytab, cache, service: service.to_owned() })
    }

    pub(super) fn proof(&self, host: &str) -> Result<Box<dyn Proof>, String> {
        let cred = self.keytab.as_ref().map(|keytab| {
            keytab.acquire(
                sys::GSS_C_INITIATE,
                &[(c"client_keytab", &keytab.path), (c"ccache", &self.cache)],
            )
        });
        let target = Name::new(
            format!("{}@{host}", self.service).as_bytes(),
            Some(GSS_NT_HOSTBASED_SERVICE),
        );
        let flags = CtxFlags::GSS_C_MUTUAL_FLAG | CtxFlags::GSS_C_INTEG_FLAG;
        let context = ClientCtx::new(
            cred.transpose().map_err(one_line)?,
            target.map_err(one_line)?,
            flags,
            Some(GSS_MECH_KRB5),
        );
        Ok(Box::new(Client { context, has_chosen: false }))
    }
}

struct Client {
    context: ClientCtx,
    has_chosen: bool,
}

impl Proof for Client {
    fn step(&mut self, token: &[u8]) -> Result<Option<Vec<u8>>, String> {
        let answer = if !self.context.is_complete() {
            self.context.step(Some(token).filter(|token| !token.is_empty()), None)
        } else if std::mem::replace(&mut self.has_chosen, true) {
            return Ok(None);
        } else {
            self.context.unwrap(token).and_then(|_| self.context.wrap(false, &NO_LAYER).map(Some))
        };
        Ok(Some(answer.map_err(one_line)?.map_or(Vec::new(), |answer| answer.to_vec())))
    }
}

/// With the default realm, if it names none.
fn in_full(principal: &str) -> Option<String> {
    let name = Name::new(principal.as_bytes(), Some(GSS_NT_KRB5_PRINCIPAL));
    Some(name.and_then(|name| name.canonicalize(Some(GSS_MECH_KRB5))).ok()?.to_string())
}

fn one_line(error: Error) -> String {
    error.to_string().trim().replace(char::is_control, " ")
}
