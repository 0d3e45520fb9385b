"""Sending a message through one of Apprise's plugins."""

from dataclasses import dataclass
from typing import Any

from evalsteps.alerts import apprise_1, deadline, incidents
from evalsteps.alerts.text import Message, size, texts_within
from evalsteps.support.errors import RunError

_AROUND_TITLE = len("<b></b><br />\r\n")  # the most that Apprise adds when it puts the title into the body


@dataclass(frozen=True)
class Service:
    plugin: Any  # a NotifyBase; what else it has depends on the service
    has_own_action: bool = False  # the user's URL says whether to open or close incidents
    alert_kind: str | None = None  # the user's notify type, for all but the all-clear

    def send(self, message: Message) -> None:
        """Raises unless the service took it."""
        self._wait_for_answers()
        if apprise_1.is_installed():
            apprise_1.complete(self.plugin)
        if not self.has_own_action:
            incidents.close_on_all_clear(self.plugin, message)
        incidents.set_key(self.plugin, message)
        incidents.page_everyone(self.plugin)
        kind = message.kind if message.is_all_clear else self.alert_kind or message.kind
        incidents.require_opening(self.plugin, message, kind)

        for title, body in texts_within(message, self._fits, self.plugin.title_maxlen):
            if self.plugin.body_max_line_count:  # the lines beyond it are dropped, and the link is the last
                body = body.replace("\n", " ")
            if incidents.update_by_alias(self.plugin, kind, body) or self._notify(kind, title, body):
                return
        raise RunError("the service refused it, or could not be reached", code="alert_refused")

    def _notify(self, kind: str, title: str, body: str) -> bool:
        """Calls the service directly, since Apprise.notify's pool of threads would hold up the exit."""
        if apprise_1.is_installed():
            return apprise_1.notify(self.plugin, kind, title=title, body=body)
        body_format = None if self._knows_only_markdown else "text"
        return bool(self.plugin.notify(title=title, body=body, notify_type=kind, body_format=body_format))

    @property
    def _knows_only_markdown(self) -> bool:
        """Whether the service takes only Markdown, and gets the text unescaped.

        The text starts no markup, and Apprise's backslashes would break its link.
        """
        return bool(self.plugin.notify_format == "markdown")

    def _wait_for_answers(self) -> None:
        """A service that is slow to answer has the message already, and another try would be another copy."""
        from apprise.plugins.email import NotifyEmail

        # smtplib has one time-out for both.
        name = "socket_connect_timeout" if isinstance(self.plugin, NotifyEmail) else "socket_read_timeout"
        if getattr(self.plugin, name) == getattr(type(self.plugin), name):
            setattr(self.plugin, name, deadline.SECONDS)

    def _fits(self, title: str, body: str) -> bool:
        plugin = self.plugin
        if plugin.overflow_mode == "split":  # the user would rather have several messages
            return True
        used = self._size_as_sent(body)
        if title and (plugin.title_maxlen <= 0 or plugin.overflow_amalgamate_title):
            used += self._size_as_sent(title) + _AROUND_TITLE
        used += sum(size(f" 👉 {mention}") for mention in getattr(plugin, "ping", None) or ())  # Discord appends them
        return bool(used <= plugin.body_maxlen)

    def _size_as_sent(self, text: str) -> int:
        """The text's size once it is escaped for the service's markup."""
        from apprise.conversion import convert_between

        if apprise_1.is_installed():
            return size(apprise_1.escaped(self.plugin, text))
        if self._knows_only_markdown:
            return size(text)
        markup = self.plugin.resolve_format("text")
        converted = convert_between("text", markup, text)  # type: ignore[no-untyped-call]
        return size(self.plugin.dialect_convert(converted, markup))
