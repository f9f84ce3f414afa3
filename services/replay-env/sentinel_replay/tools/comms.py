"""`comms.*`. Every world can be written to, whatever it was loaded from."""

from datetime import timedelta
from typing import Any

from sentinel_contracts.tools import comms, observe
from sentinel_tools.backend import Failure, ToolError

from ..state import INCIDENT_CHANNEL, State
from .handlers import answers, held

_AUTHOR = "sentinel"
_STATUS_PAGE = "status-page"
_POST_MORTEMS = "post-mortems"
_TICKETS = "tickets"
_PAGES = "pages"


@answers(comms.GET_INCIDENT)
def get_incident(state: State, query: comms.IncidentQuery) -> comms.IncidentFound:
    held(state.incidents or state.context.incidents, "Incident System of Record")
    if query.incident_id is not None:
        return comms.IncidentFound(incident=state.incidents.get(query.incident_id))
    matching = (
        incident
        for incident in reversed(state.incidents.values())
        if incident.open and query.component in (None, incident.component)
    )
    return comms.IncidentFound(incident=next(matching, None))


def _on_call(state: State, component: str | None) -> list[str] | None:
    own = state.described(component).on_call
    return state.context.on_call if own is None else own


@answers(comms.GET_ONCALL)
def get_oncall(state: State, query: comms.OnCallQuery) -> comms.OnCall:
    return comms.OnCall(people=held(_on_call(state, query.component), "on-call schedule"))


@answers(comms.READ_CHANNEL)
def read_channel(state: State, query: comms.ChannelQuery) -> comms.ChatMessages:
    channels = held(state.chat or state.context.chat, "chat")
    found = [
        message
        for message in channels.get(query.channel or INCIDENT_CHANNEL, [])
        if (query.start or message.time) <= message.time <= state.now
    ]
    found.sort(key=lambda message: message.time)
    return comms.ChatMessages(messages=found[-query.limit :])


def _done(message: comms.Message, reference: str) -> dict[str, Any]:
    return {"operation_id": message.operation_id, "changed": True, "reference": reference}


def _post(state: State, message: comms.Message, channel: str, text: str) -> dict[str, Any]:
    """Pages, tickets and publications each have a channel, so that they can be read back."""
    state.say(_AUTHOR, text, channel)
    return _done(message, f"{channel}/{len(state.chat[channel])}")


@answers(comms.POST_INTERNAL_UPDATE)
def post_internal_update(state: State, update: comms.InternalUpdate) -> comms.UpdateReceipt:
    return comms.UpdateReceipt(**_post(state, update, INCIDENT_CHANNEL, update.text))


@answers(comms.REQUEST_APPROVAL)
def request_approval(state: State, notice: comms.ApprovalNotice) -> comms.NoticeReceipt:
    messages = state.chat.get(INCIDENT_CHANNEL, [])
    for place, message in enumerate(messages if notice.replaces else []):
        reference = f"{INCIDENT_CHANNEL}/{place + 1}"
        if reference == notice.replaces and message.author == _AUTHOR:
            messages[place] = message.model_copy(update={"text": notice.text})
            return comms.NoticeReceipt(**_done(notice, reference))
    return comms.NoticeReceipt(**_post(state, notice, INCIDENT_CHANNEL, notice.text))


@answers(comms.PAGE_ONCALL)
def page_oncall(state: State, page: comms.Page) -> comms.PageReceipt:
    paged = (_on_call(state, page.component) or [])[:1]
    return comms.PageReceipt(paged=paged, **_post(state, page, _PAGES, page.summary))


@answers(comms.ADD_INCIDENT_ACTIVITY)
def add_incident_activity(state: State, note: comms.IncidentActivity) -> comms.ActivityReceipt:
    incident = state.incidents.get(note.incident_id)
    if incident is None:
        raise ToolError(Failure.UNAVAILABLE, f"there is no Incident {note.incident_id}")
    activity = [*incident.activity, note.text]
    state.incidents[incident.id] = incident.model_copy(update={"activity": activity})
    return comms.ActivityReceipt(**_done(note, f"{incident.id}/{len(activity)}"))


@answers(comms.CREATE_ANNOTATION)
def create_annotation(state: State, new: comms.NewAnnotation) -> comms.AnnotationReceipt:
    state.annotations.append((new.component, observe.Annotation(time=new.time, text=new.text)))
    return comms.AnnotationReceipt(**_done(new, f"annotations/{len(state.annotations)}"))


@answers(comms.CREATE_INCIDENT)
def create_incident(state: State, new: comms.NewIncident) -> comms.IncidentReceipt:
    number = len(state.incidents) + 1
    while (reference := f"INC-{number}") in state.incidents:
        number += 1
    state.incidents[reference] = comms.Incident(
        id=reference, title=new.title, open=True, component=new.component
    )
    return comms.IncidentReceipt(**_done(new, reference))


@answers(comms.SILENCE_ALERT)
def silence_alert(state: State, silence: comms.Silence) -> comms.SilenceReceipt:
    end = state.now + timedelta(seconds=silence.duration_seconds)
    state.silences.append((silence.matchers, end))
    return comms.SilenceReceipt(ends_at=end, **_done(silence, f"silences/{len(state.silences)}"))


@answers(comms.PUBLISH_EXTERNAL_UPDATE)
def publish_external_update(
    state: State, update: comms.ExternalUpdate
) -> comms.ExternalUpdateReceipt:
    return comms.ExternalUpdateReceipt(**_post(state, update, _STATUS_PAGE, update.text))


@answers(comms.PUBLISH_POSTMORTEM)
def publish_postmortem(state: State, page: comms.PublishedPostMortem) -> comms.PostMortemReceipt:
    text = f"{page.title}\n\n{page.markdown}"
    return comms.PostMortemReceipt(**_post(state, page, _POST_MORTEMS, text))


@answers(comms.CREATE_TICKET)
def create_ticket(state: State, ticket: comms.NewTicket) -> comms.TicketReceipt:
    text = f"{ticket.title}\n\n{ticket.body}"
    return comms.TicketReceipt(**_post(state, ticket, _TICKETS, text))
