"""A Change came just before some trouble, and nothing points into it: could it have done that?"""

import re

from sentinel_contracts.evidence import Basis
from sentinel_contracts.signs import Link, Reader, Sign, Trait

from ..estate.matching import words
from ..vocabulary import DISTRUSTS, FILE_DENIED, is_barred, is_particular, terms
from ..wording import called
from .harms import refuses_pods
from .proof import Proof
from .standing import Standing

Verdict = tuple[Proof, str]

_FITS = Proof.FITS, "it only fits in time"
_FOLLOWS = Proof.FOLLOWS, "the trouble began with it"
_SLIGHT = 0.15
_IDENTITY = re.compile(r"(?i)serviceAccount|securityContext|secret|role|token|passw|user|auth|cert")


def in_time(change: Sign, victim: Standing, link: Link | None) -> Verdict:
    """`link` leads from the victim to what changed, and is None if that is the victim itself."""
    if victim.signs and all(Trait.PASSED in sign.traits for sign in victim.signs):
        return Proof.RECENT, "the trouble has passed, though it is still in place"
    if link is Link.HOSTS:
        return Proof.RECENT, "it only runs on what is unwell"
    if link is Link.CALLED_BY:
        loaded = victim.has(Trait.LOAD, Trait.SATURATED) or victim.says(Trait.SURROUNDINGS)
        return _FITS if loaded else (Proof.NONE, "it only calls what is unwell")
    if Trait.RELEASE not in change.traits and Trait.FLAG not in change.traits:
        return _an_edit(change, victim, link)
    if link is None:
        return _its_own_release(change, victim)
    if not (victim.complaint and victim.named):
        return _FITS
    return _FOLLOWS if change.component in victim.named else otherwise(victim)


def otherwise(victim: Standing) -> Verdict:
    return Proof.RECENT, f"{called(victim.component)} complains of something else"


def echoes(change: Sign, victim: Standing) -> bool:
    """A word of the Complaint is part of the name of something that was changed."""
    own = "".join(words(f"{victim.component} {change.component}"))
    said = terms(victim.complaint.text) if victim.complaint else set()
    telling = [word for word in said if word.isalpha() and word not in own]
    return any(word in term for word in telling for term in change.terms if ":" not in term)


def _an_edit(change: Sign, victim: Standing, link: Link | None) -> Verdict:
    if _is_checked(victim) and not victim.has(Trait.CRASH):
        return otherwise(victim)
    said, unplaced = victim.complaint, is_unplaced(victim)
    barred = link is Link.GOVERNED_BY and not victim.says(Trait.THROWN)
    barred |= bool(said and is_barred(said.text)) and "Role" in change.facts.get("kind", "")
    barred &= not unplaced or refuses_pods(change, victim)
    # Its pods have started with the Change, and it or those who call it have suffered since.
    readers = set(change.facts.get("read_in", "").split())
    others = victim.named.difference(change.facts.get("left", "").split())
    took_it = victim.component in readers and not others and not unplaced
    felt = (took_it and not victim.has(Trait.LOAD)) or bool(readers & victim.unreached)
    read = link is Link.REFERS_TO and (victim.has(Trait.CRASH) or felt)
    cut = any(each.cuts_replicas for each in change.diff)
    shrank = link is None and cut and victim.has(Trait.SATURATED, Trait.SLOW)
    joined = link is None and "joined" in change.facts
    return _FOLLOWS if echoes(change, victim) or barred or read or shrank or joined else _FITS


def _its_own_release(change: Sign, victim: Standing) -> Verdict:
    said, echoed = victim.complaint, echoes(change, victim)
    if victim.hearsay and not echoed and victim.says(Trait.SURROUNDINGS):
        return _FITS
    if is_unplaced(victim) or (victim.has(Trait.LOAD) and victim.has(Trait.SATURATED)):
        return otherwise(victim)
    if victim.weight < _SLIGHT:
        return _FITS
    if said is None or echoed or _decides_its_access(change, victim, said.text):
        return _FOLLOWS
    if not victim.says(Trait.SURROUNDINGS):
        untried = "follows_new_code" in change.facts
        return (Proof.FITS, "new code came just before it") if untried else _FOLLOWS
    if said.points_to:
        return otherwise(victim)
    if Trait.SATURATED in victim.signs[0].traits:
        return Proof.FOLLOWS, "it has needed more for the same traffic since"
    return _FITS if is_particular(said.text) or victim.has(Trait.CRASH) else _FOLLOWS


def _decides_its_access(change: Sign, victim: Standing, said: str) -> bool:
    """A server admits a pod by its identity, and a network by its labels.

    Its image decides which files it may use, and which servers it trusts.
    """
    paths = [each.path for each in change.diff]
    by_identity = is_barred(said) and any(map(_IDENTITY.search, paths))
    by_labels = victim.says(Trait.RELAYED) and any(p.startswith("metadata.labels") for p in paths)
    denied = bool((victim.has(Trait.CRASH) and FILE_DENIED.match(said)) or DISTRUSTS.search(said))
    return by_identity or by_labels or (denied and any(p.endswith(".image") for p in paths))


def _is_checked(victim: Standing) -> bool:
    return any(s.reader is Reader.CHECK and s.basis is Basis.MECHANISM for s in victim.signs)


def is_unplaced(victim: Standing) -> bool:
    """Its trouble comes before its code runs."""
    quiet = _is_checked(victim) and not victim.has(Trait.CRASH, Trait.FAILING)
    return victim.has(Trait.PLATFORM) or quiet
