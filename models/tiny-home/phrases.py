"""Makes requests for the tools in tools.json, with their right calls, from templates.

In a template, (a|b) is a choice, [a] may be left out, and {name} is a value.
"""

import random
import re
import zlib
from typing import Any

Call = dict[str, Any]

ROOMS = {
    "kitchen": "kitchen",
    "bedroom": "(bedroom|bedroom|bedroom|bed room)",
    "bathroom": "(bathroom|bathroom|bathroom|bath|toilet|washroom)",
    "hall": "(hall|hall|hallway|corridor)",
    "office": "(office|office|office|study)",
    "garage": "garage",
}
LIGHT = "(light|lights|light|lights|lamp|lamps|lighting|bulb|ceiling light)"
IN_ROOM = "(in|in|for|of|inside|at|over in) [(the|the|my|our)] {room}"
THE_LIGHT = (
    f"([(the|the|my|our|all the)] {{room}} {LIGHT}|[(the|the|my|all the)] {LIGHT} {IN_ROOM})"
)
SWITCH = "(turn|turn|switch|switch|put|flip|flick|set|get|power|make|click)"
WANT = (
    "(I want|I need|I'd like|I would like|we need|let's have|can I have|can we get|give me|gimme)"
)
LIGHTS = [
    f"{SWITCH} {{state}} {THE_LIGHT}",
    f"{SWITCH} {THE_LIGHT} [(back|to)] {{state}}",
    f"{THE_LIGHT} [(should be|needs to be|can go|must be|to)] {{state}}",
    f"{WANT} {THE_LIGHT} [(turned|switched|to be)] {{state}}",
    f"{LIGHT} {{state}} ({IN_ROOM}|{{room}})",
    f"({IN_ROOM}|{{room}})[,] [{SWITCH}] [the] {LIGHT} {{state}}",
    f"({IN_ROOM}|{{room}})[,] {SWITCH} {{state}} [the] {LIGHT}",
    f"[{SWITCH}] [the] {{room}} {{state}}",
    f"(I'm|I am|we're|we are) (in|going to|heading to|near) the {{room}}[,] {SWITCH} the {LIGHT} {{state}}",
]
LIGHTS_ON = [
    f"(activate|enable|start|light|fire up) {THE_LIGHT}",
    "(light up|illuminate|brighten|brighten up|light) [(the|my)] {room}",
    f"(it's|it is|its) [(too|so|really|very|pretty|a bit)] (dark|dim|gloomy) {IN_ROOM}",
    "(the|my) {room} is [(too|so|really|very)] (dark|dim|gloomy)",
    f"{WANT} [(some|more)] light {IN_ROOM}",
    f"I (can't|cannot) see [(anything|a thing)] {IN_ROOM}",
    "make the {room} (bright|brighter|lit)",
]
LIGHTS_OFF = [
    f"(kill|cut|disable|deactivate|shut|shut off|shut down|stop|extinguish|turn out|put out) {THE_LIGHT}",
    f"(shut|cut|turn) {THE_LIGHT} (off|out)",
    f"{LIGHT} out {IN_ROOM}",
    "(darken|black out) [(the|my)] {room}",
    "make the {room} (dark|darker)",
    f"(it's|it is) (too|so) bright {IN_ROOM}",
    f"no more {LIGHT} {IN_ROOM}",
]
HEAT = (
    "[(the|the|my|our)] (thermostat|temperature|temp|heat|heating|heater|AC|air conditioning|house)"
)
DEGREES = "{n}( degrees| degrees| degrees|| degrees celsius| C|°|°C| deg|)"
SET = "(set|set|put|turn|change|adjust|bring|get|make|keep|raise|lower|drop|bump|crank|dial|move)"
THERMOSTAT = [
    f"{SET} {HEAT} [(up|down)] (to|to|at|on) {DEGREES}",
    f"(turn|crank|bump|put|dial) (up|down) {HEAT} to {DEGREES}",
    f"{HEAT} [(to|at|should be|up to|down to)] {DEGREES}",
    f"(make it|keep it at|set it to|{WANT}|{WANT} it|{WANT} it at) {{n}} degrees [(in here|inside)]",
    f"(make it|{WANT} it) {DEGREES} (in here|inside|indoors|in the house)",
    f"(warm|heat|cool) (the house|the place|it|things|the room|the flat) [(up|down)] to {DEGREES}",
    f"(I'm|I am|it's|it is) [(too|so|a bit)] (cold|hot|warm|freezing|chilly|boiling)[,] (make it|set it to|go to|try) {DEGREES}",
    f"{WANT} {HEAT} (at|set to|on) {DEGREES}",
    "{n} degrees [(on the thermostat|would be nice|in here|is good)]",
]
MINUTES = "{n} (minutes|minutes|minutes|minute|min|mins)"
TIMER = "(timer|timer|timer|countdown|alarm)"
PURPOSE = "[(for|on) (the|my) (pasta|eggs|tea|oven|rice|laundry|pizza|nap|break|bread|{word})]"
TIMERS = [
    f"(set|start|begin|run|create|make|put on|add|{WANT}) [(a|a|an|the|me a)] {TIMER} (for|for|of|to|at) {MINUTES} {PURPOSE}",
    f"(set|start|begin|run|create|make|put on|{WANT}) [(a|me a)] {{n}}( |-)(minute|min) {TIMER} {PURPOSE}",
    f"{TIMER}[(,|:)] [for] ({MINUTES}|{{n}})",
    f"{MINUTES} [(on the|on a)] ({TIMER}|clock) {PURPOSE}",
    f"(count down|countdown|time|count|give me|time me for|count down from) {MINUTES} {PURPOSE}",
    f"(wake me|wake me up|tell me|let me know|ping me|alert me|beep|ring|call me|remind me|buzz me) (in|after) {MINUTES}",
    f"(tell me|let me know|ping me|beep) when {MINUTES} (are up|have passed|is over)",
    f"(the|my) (pasta|eggs|tea|rice|pizza|cake|{{word}}) (needs|need|takes) {MINUTES}[, time it]",
]
NOTES = [
    "(add|make|take|save|write|create|leave|new) [(a|a|me a|this|a quick|a new)] (note|note|memo|reminder)(:|:|,| that| saying| to| that says|) {text}",
    "(note|memo|reminder|note to self|todo)(:|:|,|) {text}",
    "(write|jot|note|put|take) (down|this down|that down)(:|:| that|) {text}",
    "(remember|note|record|log|save|write)( that| to|:| this:) {text}",
    "(remind me|don't forget|don't let me forget|I must not forget) (to|that|about) {text}",
    "(add|put|save|write) {text} (to|in|on) (my|the) (notes|list|notebook|shopping list)",
    "(add to|put in|save to) (my|the) (notes|list|notebook)(:|) {text}",
]
REFUSALS = [
    "(what|how|who|where|when|why) (is|are|was|did|does|do|many|much|about|will) [the] {text}[?]",
    "(what's|what is|tell me|check) the (weather|time|news|score|date|forecast|temperature outside) [(today|tomorrow|in {word})]",
    "(play|call|order|book|send|find|search for|translate|open|close|lock|unlock|sing|show me|tell me|buy|text|email|explain) [(a|the|my|some|me a)] {text}",
    "(tell me a joke|hello|hi|hi there|hey|thanks|thank you|good morning|good night|how are you|who are you|help|ok|yes|no|bye|never mind)",
    f"{SWITCH} (on|off) the [{{room}}] (TV|radio|oven|fan|music|computer|kettle|printer|speaker|dishwasher|tap)",
    f"{SWITCH} the [{{room}}] (TV|radio|oven|fan|music|computer|kettle|printer|speaker|dishwasher) (on|off)",
    f"{SWITCH} (on|off) the (garden|attic|basement|porch|living room|cellar|car|lounge|patio|dining room) {LIGHT}",
    f"(don't|do not|never|don’t|no need to) {SWITCH} ((on|off) {THE_LIGHT}|{THE_LIGHT} (on|off))",
    f"(don't|do not|never|no need to) ({SET} {HEAT} to {DEGREES}|(set|start) a {TIMER} [for {MINUTES}])",
    f"(is|are|who turned|why is) {THE_LIGHT} (on|off)[?]",
    "(open|close|lock|clean|vacuum|paint|where is) the {room} [(door|window|floor)]",
    "(set|turn|change) the (volume|brightness|channel|speed|oven) to {n}",
    "(what is|what's|calculate) {n} (plus|times|minus|+) {n}",
    "(I|we|it|this|that|my {word}) (like|love|am|was|is|have|went|think) {text}",
]
OPENINGS = (
    "(please|please|can you|could you|would you|will you|can you please|hey|hey,|hi,|ok|okay,|now|just"
    "|go ahead and|kindly|I want you to|I need you to|would you mind:|um|so|yo|computer,|quick,|also|oh,|{word},)"
)
CLOSINGS = (
    "( please|, please| now| right now| for me|, thanks| thanks| thank you| again| asap| if you can"
    "| would you| pls| real quick| tonight| when you can| right away| already| {word})"
)
NUMBER_WORDS = {1: "one", 2: "two", 3: "three", 4: "four", 5: "five", 6: "six", 7: "seven"}
NUMBER_WORDS |= {8: "eight", 9: "nine", 10: "ten", 12: "twelve", 15: "fifteen", 18: "eighteen"}
NUMBER_WORDS |= {19: "nineteen", 20: "twenty", 21: "twenty one", 22: "twenty two", 30: "thirty"}
COMMON = [
    "buy",
    "get",
    "pick",
    "up",
    "call",
    "pay",
    "book",
    "send",
    "fix",
    "clean",
    "water",
    "feed",
    "take",
    "bring",
    "return",
    "check",
    "cancel",
    "order",
    "email",
    "visit",
    "ask",
    "meet",
    "finish",
    "renew",
    "charge",
    "wash",
    "cook",
    "read",
    "the",
    "the",
    "the",
    "the",
    "a",
    "a",
    "my",
    "my",
    "our",
    "some",
    "new",
    "old",
    "more",
    "to",
    "for",
    "from",
    "with",
    "at",
    "on",
    "in",
    "by",
    "and",
    "is",
    "are",
    "needs",
    "before",
    "after",
    "out",
    "milk",
    "eggs",
    "bread",
    "coffee",
    "butter",
    "apples",
    "cheese",
    "rice",
    "sugar",
    "batteries",
    "flowers",
    "tickets",
    "stamps",
    "soap",
    "mum",
    "mom",
    "dad",
    "Anna",
    "Tom",
    "Sam",
    "Maria",
    "John",
    "dentist",
    "doctor",
    "plumber",
    "bank",
    "school",
    "car",
    "bike",
    "cat",
    "dog",
    "plants",
    "bins",
    "trash",
    "rent",
    "bill",
    "keys",
    "door",
    "phone",
    "laptop",
    "book",
    "report",
    "meeting",
    "party",
    "birthday",
    "gift",
    "parcel",
    "password",
    "wifi",
    "code",
    "train",
    "flight",
    "kids",
    "shoes",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
    "tomorrow",
    "today",
    "morning",
    "week",
    "weekend",
    "noon",
    "3",
    "5",
    "7",
    "10",
    "12",
    "42",
    "pm",
]


def expand(template: str, chance: random.Random) -> str:
    def choose(match: re.Match[str]) -> str:
        if match[1] is not None:
            return chance.choice(match[1].split("|"))
        return match[2] if chance.random() < 0.6 else ""

    count = 1
    while count:
        template, count = re.subn(r"\(([^()\[\]]*)\)|\[([^()\[\]]*)\]", choose, template)
    return " ".join(template.split())


class Requests:
    def __init__(self, seed: int, words: list[str]) -> None:
        """`words` is a large stock of English words, so that notes must be copied, not learnt."""
        self.chance = random.Random(seed)
        self.words = words

    def word(self) -> str:
        word = self.chance.choice(COMMON if self.chance.random() < 0.65 else self.words)
        return word.capitalize() if self.chance.random() < 0.04 else word

    def fill(self, templates: list[str], **values: object) -> str:
        text = expand(self.chance.choice(templates), self.chance)
        return re.sub(r"{(\w+)}", lambda m: str(values.get(m[1]) or self.word()), text)

    def number(self, value: int) -> str:
        return NUMBER_WORDS.get(value, str(value)) if self.chance.random() < 0.2 else str(value)

    def simple(self, tool: str | None) -> tuple[str, list[Call]]:
        chance = self.chance
        room = chance.choice(list(ROOMS))
        said = expand(ROOMS[room], chance)
        note = " ".join(self.word() for _ in range(chance.choice([1, 2, 2, 3, 3, 4, 4, 5, 6])))
        arguments: dict[str, object]
        if tool == "set_light":
            on = chance.random() < 0.5
            templates = LIGHTS if chance.random() < 0.7 else LIGHTS_ON if on else LIGHTS_OFF
            text = self.fill(templates, room=said, state="on" if on else "off")
            arguments = {"room": room, "on": on}
        elif tool == "set_thermostat":
            degrees = chance.randint(10, 30) if chance.random() < 0.9 else chance.randint(31, 99)
            text, arguments = self.fill(THERMOSTAT, n=self.number(degrees)), {"degrees": degrees}
            if degrees > 30:
                return text, []
        elif tool == "start_timer":
            minutes = chance.randint(1, chance.choice([10, 30, 60, 120]))
            text, arguments = self.fill(TIMERS, n=self.number(minutes)), {"minutes": minutes}
        elif tool == "add_note":
            text, arguments = self.fill(NOTES, text=note), {"text": note}
        else:
            return self.fill(REFUSALS, room=said, text=note, n=chance.randint(1, 40)), []
        return text, [{"name": tool, "arguments": arguments}]

    def any_request(self) -> tuple[str, list[Call]]:
        chance = self.chance
        tools = ["set_light", "set_light", "set_thermostat", "start_timer"]
        tool = chance.choice([*tools, "add_note", "add_note", None, None])
        text, calls = self.simple(tool)
        if calls and chance.random() < 0.18:
            first, earlier = self.simple(chance.choice(tools))
            joint = expand(
                "( and| and|, and| and then|, then|, also|. Also| and also|;|,)_", chance
            )
            joint = ("" if joint[0] in ",.;" else " ") + joint.replace("_", " ")
            text, calls = first + joint + text, earlier + calls
        if chance.random() < 0.35:
            text = f"{self.fill([OPENINGS])} {text}"
        if tool != "add_note":  # what follows a note is part of it
            if chance.random() < 0.3:
                text = self.fill(["_" + CLOSINGS]).replace("_", text, 1)
            if chance.random() < 0.04:
                text = text.lower()
        if chance.random() < 0.35:
            text = text[0].upper() + text[1:]
        return text + chance.choice(["", "", "", "", ".", ".", "!", "?"]), calls

    def draw(self, held_out: bool = False) -> tuple[str, list[Call]]:
        """A twentieth of all wordings is held out, by its hash, so training never sees one."""
        while True:
            text, calls = self.any_request()
            if (zlib.crc32(re.sub(r"\W", "", text.lower()).encode()) % 20 == 0) == held_out:
                return text, calls
