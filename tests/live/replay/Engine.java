import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.util.Properties;

/** Runs Debezium with the given properties file, and prints each event until its input is closed. */
public class Engine {
    public static void main(String[] args) throws Exception {
        var properties = new Properties();
        properties.load(new FileReader(args[0]));
        var engine = DebeziumEngine.create(Json.class)
            .using(properties)
            .using((success, message, error) -> {
                if (!success) {
                    System.err.println(message);
                    Runtime.getRuntime().halt(1);
                }
            })
            .notifying(event -> System.out.println("event " + event.value()))
            .build();
        new Thread(engine).start();
        System.in.read();
        engine.close();
        System.exit(0);
    }
}
