//! Who an outside issuer's claims describe. Issuers differ in where they put groups, and in what shape.

use lineage_model::{Actor, Sym, into_set};
use serde_json::Value;

/// What it means that there is no claim of groups at all.
#[derive(Clone, Copy, PartialEq)]
pub enum Absence {
    NoGroups,
    /// Whoever signs in can take the scope that asks for them out of the request.
    Unknown,
}

pub fn actor(claims: &Value, groups_claim: Option<&str>, absence: Absence) -> Actor {
    let (group_claims, role_claims) = match groups_claim {
        Some(path) => (Vec::from_iter(at_path(claims, path)), Vec::new()),
        None => (usual_claims(claims, holds_groups), usual_roles(claims)),
    };
    let groups: Option<Vec<_>> = group_claims.iter().map(|claim| names(claim)).collect();
    let is_unknown = groups.is_none()
        || is_overage(claims, groups_claim.unwrap_or("groups"))
        || (group_claims.is_empty() && absence == Absence::Unknown);
    // Keycloak writes the group `staff` as `/staff`.
    let spellings = |group: String| {
        let plain = group.strip_prefix('/').filter(|plain| !plain.contains('/')).map(str::to_owned);
        [group].into_iter().chain(plain)
    };
    let groups: Vec<_> = groups.into_iter().flatten().flatten().flat_map(spellings).collect();

    let joined = group_claims.iter().filter_map(|claim| claim.as_str()).flat_map(|text| text.split([' ', ',', ';']));
    let enclosing = groups.iter().flat_map(|group| enclosing_groups(group));
    // In Cognito a user may be able to write this claim, so it can only take away.
    let roles = role_claims
        .into_iter()
        .chain(claims.get("custom:groups"))
        .filter_map(names)
        .flatten()
        .map(|role| Sym::new(&role));
    let possible = joined.chain(enclosing).chain(is_unknown.then_some(Actor::ANY_GROUP)).map(Sym::new).chain(roles);
    Actor {
        name: name(claims).map(Sym::new),
        possible_groups: into_set(possible.filter(|it| !it.is_empty() && groups.iter().all(|own| **own != **it))),
        // An outside issuer's `admin` claim may mean anything; its users become administrators by a grant.
        ..Actor::new(claims["sub"].as_str().unwrap_or_default(), &groups, false)
    }
}

/// Anyone can type an address that is not verified.
fn name(claims: &Value) -> Option<&str> {
    let is_unverified = claims["email_verified"] == false || claims["email_verified"] == "false";
    let names = ["email", "preferred_username", "upn", "unique_name", "name", "cognito:username", "username"];
    let mut names = names.into_iter().filter_map(|claim| claims[claim].as_str());
    names.find(|name| !(name.is_empty() || is_unverified && name.contains('@')))
}

/// Okta's, Entra's and Keycloak's; Cognito's; Auth0's, under a namespace; and Zitadel's.
fn holds_groups(claim: &str) -> bool {
    matches!(claim, "groups" | "cognito:groups")
        || claim.ends_with("/groups")
        || (claim.starts_with("urn:zitadel:iam:org:project:") && claim.ends_with(":roles"))
}

fn usual_claims(claims: &Value, is_wanted: fn(&str) -> bool) -> Vec<&Value> {
    let all = claims.as_object().into_iter().flatten();
    all.filter(|(name, value)| is_wanted(name) && !value.is_null()).map(|(_, value)| value).collect()
}

fn usual_roles(claims: &Value) -> Vec<&Value> {
    let of_clients = claims["resource_access"].as_object().into_iter().flat_map(|clients| clients.values());
    let keycloak = of_clients.chain([&claims["realm_access"]]).filter_map(|access| access.get("roles"));
    usual_claims(claims, |claim| claim == "roles" || claim.ends_with("/roles")).into_iter().chain(keycloak).collect()
}

/// A dot leads into an object, unless it is a part of a key.
fn at_path<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let inner = || path.match_indices('.').find_map(|(dot, _)| at_path(value.get(&path[..dot])?, &path[dot + 1..]));
    value.get(path).filter(|found| !found.is_null()).or_else(inner)
}

/// None for a shape that we cannot read.
fn names(claim: &Value) -> Option<Vec<String>> {
    let name = |item: &Value| match item {
        Value::String(name) => Some(name.clone()),
        Value::Number(id) => Some(id.to_string()),
        _ => None,
    };
    match claim {
        Value::Array(items) => items.iter().map(name).collect(),
        // Zitadel gives each role the organizations that it holds in.
        Value::Object(members) => members.values().all(Value::is_object).then(|| members.keys().cloned().collect()),
        // Cognito passes on another provider's list as `[a, b]`.
        Value::String(text) => Some(match text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
            Some(list) => list.split(',').map(|item| item.trim().trim_matches('"').to_owned()).collect(),
            None => vec![text.clone()],
        }),
        _ => None,
    }
}

/// Entra leaves the groups out when there are too many, and says so in one of several ways.
fn is_overage(claims: &Value, groups_claim: &str) -> bool {
    let has_groups = claims["hasgroups"] == true || claims["hasgroups"] == "true";
    let is_link = |claim: &String| claim == "groups:src1" || claim.ends_with("/groups.link");
    let has_link = claims.as_object().is_some_and(|all| all.keys().any(is_link));
    claims["_claim_names"].get(groups_claim).is_some() || ((has_groups || has_link) && groups_claim == "groups")
}

/// `/emea`, `emea` and `staff` for `/emea/staff`; `staff` for `CORP\staff` and for `CN=staff,OU=groups`.
fn enclosing_groups(group: &str) -> impl Iterator<Item = &str> {
    let ancestors = group.match_indices('/').map(|(slash, _)| &group[..slash]);
    let common_name = group.strip_prefix("CN=").or(group.strip_prefix("cn=")).and_then(|rest| rest.split(',').next());
    ancestors.chain(group.split(['/', '\\'])).chain(common_name)
}
