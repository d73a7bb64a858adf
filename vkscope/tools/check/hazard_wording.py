"""How a `missing-barrier` reads."""

from vkscope import AccessType, PipelineStage, Spans
from vkscope.tools.check import scopes
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.footprints import Access

# Advice names what both generations of barriers have.
_STAGE_NAMES = {PipelineStage.ALL_TRANSFER: "TRANSFER", PipelineStage.VERTEX_INPUT: "VERTEX_INPUT"}
_BROAD_ACCESSES = AccessType.SHADER_READ, AccessType.SHADER_WRITE
_BY_BARRIERS = "transition", "release", "acquire"


def describe(earlier: Access, later: Access, shared: Spans, *, is_ordered: bool) -> Finding:
    fault = f"nothing orders this {later.verb} after the {earlier.verb}"
    if is_ordered:
        fault = (
            f"this {later.verb} follows the {earlier.verb}, "
            "but no barrier's access masks and range cover it"
        )
    return Finding(
        Kind.MISSING_BARRIER,
        f"missing barrier on {later.place(shared)}: {fault}",
        (later.site(shared.start), earlier.site(shared.start)),
        _advice(earlier, later),
    )


def scope_of(access: Access, *, with_accesses: bool) -> str:
    stage, kind = access.footprint.stage, access.footprint.access
    names = (name for group, name in _STAGE_NAMES.items() if stage & scopes.named_stages(group))
    text = next(names, str(stage.name))
    broad = (each for each in _BROAD_ACCESSES if kind & scopes.named_accesses(each))
    kinds = "SHADER_READ|SHADER_WRITE" if access.footprint.is_atomic else next(broad, kind).name
    return f"{text} ({kinds})" if with_accesses else text


def _advice(earlier: Access, later: Access) -> str:
    if later.verb == "present":
        return "present with a semaphore that is signalled after the image's last use"
    source, destination = (scope_of(x, with_accesses=earlier.writes) for x in (earlier, later))
    if earlier.verb == "present":
        stage = "a source stage of this transition" if later.verb == "transition" else destination
        return f"wait for the semaphore of vkAcquireNextImageKHR at {stage}"
    if earlier.verb in _BY_BARRIERS:
        source = f"the {earlier.verb}"
    if later.verb in _BY_BARRIERS:
        destination = f"the {later.verb}'s source stages"
    if later.verb == "acquire":  # which ignores them
        destination = "ALL_COMMANDS"
    if earlier.queue != later.queue:
        return (
            f"a semaphore signalled after {source}, and awaited at {destination}, would order them"
        )
    if later.verb in _BY_BARRIERS:
        return f"the source of the {later.verb}'s dependency must include {source}"
    if earlier.verb in _BY_BARRIERS:
        return f"the destination of the {earlier.verb}'s dependency must include {destination}"
    return f"a barrier from {source} to {destination} that covers these bytes would order them"
