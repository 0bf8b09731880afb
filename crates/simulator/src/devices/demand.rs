//! What a pod asks of a node's devices.

use plimsoll_model::{
    ClaimSpec, DeviceRequest, Interned, Name, ObjectKey, Pod, PodClaim, Refusal, Unmodelled,
};

use super::Devices;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Demand {
    pub(super) claims: Vec<Wanted>,
    /// Extended resources, each as the claim that serves it on a node that has none allocatable.
    pub(super) extended: Vec<(Name, Interned<ClaimSpec>)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Wanted {
    pub spec: Interned<ClaimSpec>,
    /// Set only where it matters which claim this is, so that siblings come out alike.
    pub name: Option<ObjectKey>,
}

impl Demand {
    pub fn is_empty(&self) -> bool {
        self.claims.is_empty() && self.extended.is_empty()
    }

    /// Whether where it fits turns on where other pods are.
    pub fn names_claims(&self) -> bool {
        self.claims.iter().any(|claim| claim.name.is_some())
    }

    pub fn serves(&self, resource: &Name) -> bool {
        self.extended.iter().any(|(name, _)| name == resource)
    }
}

impl Devices<'_> {
    /// For `pod`, or for its replacement if it is bound. `Err` if no node would do.
    pub fn demand(&self, pod: &Pod) -> Result<Demand, Refusal> {
        let mut demand = Demand {
            claims: Vec::new(),
            extended: self.extended(pod),
        };
        for claim in self.claims_of(pod) {
            demand.claims.extend(self.wanted(pod, claim)?);
        }
        let is_allocated = |name: &ObjectKey| {
            (self.objects().claims.get(name)).is_some_and(|claim| claim.allocation.is_some())
        };
        (demand.claims.iter())
            .filter(|claim| !claim.name.as_ref().is_some_and(is_allocated))
            .map(|claim| &claim.spec)
            .try_for_each(|spec| self.check_spec(spec))?;
        Ok(demand)
    }

    /// What a bound or nominated pod holds, by the claims that it really has.
    pub(super) fn present_demand(&self, pod: &Pod) -> Demand {
        let mut demand = Demand {
            claims: Vec::new(),
            extended: self.extended(pod),
        };
        for used in self.claims_of(pod) {
            let (PodClaim::Named(name) | PodClaim::Generated(name) | PodClaim::Extended(name)) =
                used
            else {
                continue;
            };
            let Some(claim) = self.objects().claims.get(name) else {
                continue;
            };
            if let PodClaim::Extended(_) = used {
                demand.extended.clear();
            }
            demand.claims.push(Wanted {
                spec: claim.spec.clone(),
                name: Some(name.clone()),
            });
        }
        demand
    }

    fn claims_of(&self, pod: &Pod) -> &[PodClaim] {
        // The flag is set on every pod that has claims, and spares the others a lookup.
        let may_have = pod.spec.unmodelled.is_some() && !self.objects().unknown;
        let details = may_have.then(|| self.details.of_pod(&pod.key)).flatten();
        details.map_or(&[], |details| &details.claims)
    }

    fn wanted(&self, pod: &Pod, used: &PodClaim) -> Result<Option<Wanted>, Refusal> {
        let name = match used {
            PodClaim::Named(name) | PodClaim::Generated(name) => name,
            PodClaim::Template(template) => {
                let spec = self.details.claim_templates.get(template).cloned();
                let template = template.clone();
                let spec = spec.ok_or(Refusal::ResourceClaimNotCreated { template })?;
                return Ok(Some(Wanted { spec, name: None }));
            }
            _ => return Ok(None),
        };
        let key = || name.clone();
        let claim = (self.objects().claims.get(name))
            .ok_or_else(|| Refusal::ResourceClaimMissing { claim: key() })?;
        let is_replacement = pod.node().is_some();
        let is_made_anew = is_replacement && matches!(used, PodClaim::Generated(_));
        if claim.deleted && !is_made_anew {
            return Err(Refusal::ResourceClaimDeleted { claim: key() });
        }
        // A claim is deallocated once its last pod has gone.
        let is_own = self.sole_users.get(name) == Some(&Some(&pod.key))
            && claim.reserved <= u32::from(is_replacement)
            && (is_replacement || claim.allocation.is_none());
        Ok(Some(Wanted {
            spec: claim.spec.clone(),
            name: (!is_made_anew && !is_own).then(key),
        }))
    }

    fn extended(&self, pod: &Pod) -> Vec<(Name, Interned<ClaimSpec>)> {
        if self.objects().classes.is_empty() {
            return Vec::new();
        }
        let requests = pod.spec.requests.iter();
        (requests.filter(|(resource, _)| resource.contains('/')))
            .filter_map(|(resource, amount)| {
                let mut request = DeviceRequest::default();
                request.class = self.objects().class_for(resource)?.0.clone();
                request.count = Some(amount.units().try_into().unwrap_or(u32::MAX));
                let mut spec = ClaimSpec::default();
                spec.requests = vec![vec![request]];
                Some((resource.clone(), Interned::new(spec)))
            })
            .collect()
    }

    fn check_spec(&self, spec: &ClaimSpec) -> Result<(), Refusal> {
        if let Some(what) = &spec.unknown {
            let what = Unmodelled::Field(what.clone());
            return Err(Refusal::Unmodelled { what });
        }
        spec.requests.iter().flatten().try_for_each(|request| {
            let class = (self.objects().classes.get(&request.class)).ok_or_else(|| {
                let class = request.class.clone();
                Refusal::DeviceClassMissing { class }
            })?;
            (class.selectors.iter().chain(&request.selectors))
                .try_for_each(|expression| self.selectors.check(expression))
        })
    }
}
