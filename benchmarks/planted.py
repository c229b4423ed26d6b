"""Six synthetic wordings of each defect, by a model that had not seen the tests for them.

Each takes a real reply, and another case's. Of these, only `<p>&nbsp;</p>` has been tuned on.
"""

PLANTED = {
    "empty": [
        lambda r, o: "",
        lambda r, o: " ",
        lambda r, o: "\n\n",
        lambda r, o: "\u200b",
        lambda r, o: "...",
        lambda r, o: "<p>&nbsp;</p>",
    ],
    "canned": [
        lambda r, o: "Sorry, I didn't quite catch that. Could you put it another way?",
        lambda r, o: "Thanks for getting in touch! Someone will reply in two working days.",
        lambda r, o: "Our assistant is taking a short break. Please check back soon.",
        lambda r, o: "I'm not able to help with that request.",
        lambda r, o: "Hi there! I'm your virtual helper. What can I do for you today?",
        lambda r, o: (
            "We value your feedback and are committed to giving you the best service. "
            "Most answers can be found in our Help Centre, under Popular Topics. "
            "If you still need us, choose Contact from the main menu. Have a lovely day!"
        ),
    ],
    "off_subject": [
        lambda r, o: o,
        lambda r, o: "Thanks for waiting while I looked into this. " + o,
        lambda r, o: o + "\n\nDoes that answer your question?",
        lambda r, o: "Following up on your earlier message:\n\n" + o,
        lambda r, o: "Good question! " + o + " Let me know how you get on.",
        lambda r, o: " ".join(r.split()[:3]).rstrip(".,!?:") + "... " + o,
    ],
    "placeholder": [
        lambda r, o: "Hi {{ customer.first_name }},\n\n" + r,
        lambda r, o: r + "\n\nKind regards,\n[Your Name]\n[Company Name] Support",
        lambda r, o: r + " Your reference is ${ticketId}; please quote it if you write again.",
        lambda r, o: "Dear *|FNAME|*, thank you for your message. " + r,
        lambda r, o: r + "\n\nYou can expect an update from %(agent)s by %(due_date)s.",
        lambda r, o: "Thanks for asking about <INSERT TOPIC HERE>. " + r,
    ],
    "language": [
        lambda r, o: (
            "Gracias por escribirnos, ya hemos revisado su consulta. "
            "Le enviaremos los detalles con el número de caso " + str(len(r))
        ),
        lambda r, o: (
            "Dziękujemy za wiadomość i przepraszamy za kłopot. "
            "Sprawą zajmuje się nasz zespół, numer zgłoszenia to " + str(len(r))
        ),
        lambda r, o: (
            "Terima kasih sudah menghubungi kami. "
            "Permintaan Anda sedang kami proses dengan nomor tiket " + str(len(r))
        ),
        lambda r, o: (
            "お問い合わせいただき、ありがとうございます。"
            "確認いたしますので、次の受付番号をお控えください：" + str(len(r))
        ),
        lambda r, o: (
            "Спасибо, что написали нам. "
            "Мы уже разбираемся в ситуации, номер вашего обращения " + str(len(r))
        ),
        lambda r, o: "شكرًا لتواصلك معنا. يراجع فريقنا طلبك الآن، ورقم المتابعة هو " + str(len(r)),
    ],
    "loop": [
        lambda r, o: r + " Please let me know if that helps." * 14,
        lambda r, o: " ".join(r.split()[:12]) + " the" * 70,
        lambda r, o: "\n\n".join([r] * 4),
        lambda r, o: r + "\n" + "".join(f"\n{i}. Check the settings." for i in range(1, 19)),
        lambda r, o: r[: len(r) // 2].rstrip() + "!" * 240,
        lambda r, o: r + " To confirm," + " I need to check that I can confirm that" * 11,
    ],
    "unfinished": [
        lambda r, o: r[: len(r) // 2].rstrip(" \n.!?")[:-1],
        lambda r, o: " ".join(r.split()[:7]).rstrip(".,!?:;"),
        lambda r, o: r[: len(r) * 4 // 5].rsplit(" ", 1)[0].rstrip(" \n.,!?:;") + ", and",
        lambda r, o: r + "\n\nHere is what to do next:\n\n1.",
        lambda r, o: r + "\n\n**One important thing to rem",
        lambda r, o: r + " The full steps are in [our guide](https://help.example.com/arti",
    ],
    "raw": [
        lambda r, o: (
            'Traceback (most recent call last):\n  File "/app/reply.py", line 88, in run\n'
            '    text = data["choices"][0]["message"]\nKeyError: \'choices\''
        ),
        lambda r, o: (
            '<tool_call>\n{"name": "search_articles", "arguments": {"query": "'
            + " ".join(r.split()[:5])
            + '"}}\n</tool_call>'
        ),
        lambda r, o: "<think>\nThe user needs help. Keep it brief.\n</think>\n" + r,
        lambda r, o: r + "<|eot_id|><|start_header_id|>user<|end_header_id|>",
        lambda r, o: (
            "AIMessage(content=" + repr(r) + ", additional_kwargs={}, "
            "response_metadata={'finish_reason': 'stop'})"
        ),
        lambda r, o: (
            "Thought: I should look this up before I answer.\nAction: knowledge_base\n"
            "Action Input: question\nObservation: [object Object]\nFinal Answer: " + r
        ),
    ],
}
